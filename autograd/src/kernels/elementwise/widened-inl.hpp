// floor_divide, remainder and pow. Plain formulas in Float64 give these to the last digit of a
// Float32. Where they do not, they give NaN, and libm takes that element, as it does all of
// Float64.
#if defined(SPOOL_KERNELS_WIDENED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOOL_KERNELS_WIDENED_INL
#undef SPOOL_KERNELS_WIDENED_INL
#else
#define SPOOL_KERNELS_WIDENED_INL
#endif

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/floored.hpp"
#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

using Wide = Vec<double>;

/// Below the bound, no quotient of two Float32 rounds to a whole number that it is not.
HWY_INLINE Wide wide_quotient(Wide a, Wide b) {
  const Wide quotient = math::floor(a / b);
  const auto is_exact = hn::And(hn::Abs(quotient) < splat<double>(0x1p26),
                                hn::Abs(b) < splat<double>(math::infinity));
  return hn::IfThenElse(is_exact, quotient, splat<double>(math::not_a_number));
}

HWY_INLINE Wide wide_remainder(Wide a, Wide b) {
  const Wide rest = hn::NegMulAdd(wide_quotient(a, b), b, a);
  return hn::IfThenElse(rest == splat<double>(0), hn::CopySign(rest, a), rest);
}

/// `size` is `|base| ^ exponent`.
HWY_INLINE Wide with_sign_of_power(Wide size, Wide base, Wide exponent) {
  const Wide half = exponent * splat<double>(0.5);
  const Wide of_whole = hn::IfThenElse(hn::Floor(half) == half, size, hn::CopySign(size, base));
  const Wide of_fraction =
      hn::IfThenElse(base < splat<double>(0), splat<double>(math::not_a_number), size);
  return hn::IfThenElse(hn::Floor(exponent) == exponent, of_whole, of_fraction);
}

/// `exp(x)` only as far as Float32 reaches, which spares the handling of overflow.
HWY_INLINE Wide short_exp(Wide x) {
  const Wide near = math::limit(x, 110);
  const Wide magic = splat<double>(0x1.8p52 + 1023);  // as in SplitExp
  const Wide biased = hn::MulAdd(near, splat<double>(std::numbers::log2e), magic);
  const Wide power =
      hn::BitCast(Tag<double>(), hn::ShiftLeft<52>(hn::BitCast(Tag<uint64_t>(), biased)));
  constexpr double short_ln2 = 0.693359375, rest_of_ln2 = -2.1219444005469058e-4;
  const Wide n = biased - magic;
  const Wide r = hn::NegMulAdd(n, splat<double>(rest_of_ln2),
                               hn::NegMulAdd(n, splat<double>(short_ln2), near));
  return math::keep_nan(
      x, power * math::polynomial(
                     r, {1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
                         1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1}));
}

/// It writes up to a whole vector past `count`.
HWY_NOINLINE inline void wide_block(Function op, const double* a, const double* b, double* y,
                                    int64_t count) {
  const auto map = [=](auto f) HWY_ATTR {
    const Tag<double> d;
    for (int64_t i = 0; i < count; i += lanes<double>)
      hn::StoreU(f(hn::LoadU(d, a + i), hn::LoadU(d, b + i), y + i), d, y + i);
  };
  if (op == Function::floor_divide)
    return map([](Wide u, Wide v, double*) HWY_ATTR { return wide_quotient(u, v); });
  if (op == Function::remainder)
    return map([](Wide u, Wide v, double*) HWY_ATTR { return wide_remainder(u, v); });
  // Two short loops keep more vectors in flight than one long one.
  map([](Wide u, Wide v, double*) HWY_ATTR { return v * math::log(hn::Abs(u)); });
  map([](Wide u, Wide v, double* logarithm) HWY_ATTR {
    return with_sign_of_power(short_exp(hn::LoadU(Tag<double>(), logarithm)), u, v);
  });
}

inline double by_libm(Function op, double a, double b) {
  if (op == Function::pow) return std::pow(a, b);
  return op == Function::remainder ? floored_remainder(a, b) : floored_quotient(a, b);
}

/// A step is 0 or 1.
template <class T>
void widened_row(Function op, const T* a, int64_t a_step, const T* b, int64_t b_step, T* y,
                 int64_t width) {
  if constexpr (sizeof(T) == 8 || lanes<double> == 1) {
    for (int64_t i = 0; i < width; ++i)
      y[i] = static_cast<T>(by_libm(op, a[i * a_step], b[i * b_step]));
  } else {
    constexpr int64_t block = 256;
    double u[block + lanes<double>], v[block + lanes<double>], results[block];
    for (int64_t at = 0; at < width; at += block) {
      const int64_t count = std::min(block, width - at);
      const auto widen = [&](const T* x, int64_t step, double* to) HWY_ATTR {
        step == 0 ? std::fill_n(to, count, *x) : std::copy_n(x + at, count, to);
        std::fill_n(to + count, lanes<double>, 1);
      };
      widen(a, a_step, u);
      widen(b, b_step, v);
      wide_block(op, u, v, results, count);
      int32_t failures = 0;
      for (int64_t i = 0; i < count; ++i) {
        y[at + i] = static_cast<T>(results[i]);
        failures += std::isnan(y[at + i]) ? 1 : 0;
      }
      for (int64_t i = 0; i < count && failures > 0; ++i) {
        if (std::isnan(results[i])) y[at + i] = static_cast<T>(by_libm(op, u[i], v[i]));
      }
    }
  }
}

/// The same for one vector.
template <class V>
HWY_NOINLINE V widened(Function op, V a, V b) {
  using T = math::Lane<V>;
  T u[lanes<T>], v[lanes<T>];
  hn::StoreU(a, Tag<T>(), u);
  hn::StoreU(b, Tag<T>(), v);
  widened_row(op, u, 1, v, 1, u, lanes<T>);
  return hn::LoadU(Tag<T>(), u);
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
