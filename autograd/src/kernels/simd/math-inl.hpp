// Highway's math functions, made right for every input: outside their domains the originals return
// finite nonsense, and Min and Max drop NaN.
#if defined(SPOOL_KERNELS_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOOL_KERNELS_MATH_INL
#undef SPOOL_KERNELS_MATH_INL
#else
#define SPOOL_KERNELS_MATH_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/simd/vectors-inl.hpp"

// On scalars, a call costs little beside a long function, and its copies would fill the library.
#undef SPOOL_LONG_INLINE
#if HWY_TARGET == HWY_SCALAR
#define SPOOL_LONG_INLINE HWY_NOINLINE
#else
#define SPOOL_LONG_INLINE HWY_INLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class V>
using Lane = hn::TFromV<V>;

template <class V>
HWY_INLINE V constant(V /*like*/, double value) {
  return splat<Lane<V>>(value);
}

/// `y`, but NaN wherever `x` is.
template <class V>
HWY_INLINE V keep_nan(V x, V y) {
  return hn::IfThenElse(x == x, y, x);  // NOLINT(misc-redundant-expression)
}

/// `x` limited to `[-bound, bound]`. NaN gives `bound`.
template <class V>
HWY_INLINE V limit(V x, double bound) {
  const V high = constant(x, bound);
  return hn::Max(hn::IfThenElse(x < high, x, high), hn::Neg(high));
}

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return keep_nan(a, hn::IfThenElse(a > b, a, b));
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return keep_nan(a, hn::IfThenElse(a < b, a, b));
}

template <class V>
HWY_INLINE V sign(V x) {
  return hn::IfThenElseZero(hn::Abs(x) > constant(x, 0), hn::CopySign(constant(x, 1), x));
}

/// Highway's scalar Floor loses the sign of -0.
template <class V>
HWY_INLINE V floor(V x) {
  return hn::CopySign(hn::Floor(x), x);
}

template <class V>
HWY_INLINE V relu(V x) {
  return hn::IfThenZeroElse(x < constant(x, 0), x);
}

/// The coefficients start at the highest power.
template <class V>
HWY_INLINE V polynomial(V x, std::initializer_list<double> coefficients) {
  V y = constant(x, *coefficients.begin());
  for (size_t i = 1; i < coefficients.size(); ++i)
    y = hn::MulAdd(y, x, constant(x, coefficients.begin()[i]));
  return y;
}

/// `exp(x) = power (1 + rest)` in Float32, for `x` from -87 to 89 or NaN. It takes
/// half the instructions of Highway's general Exp and Expm1.
template <class V>
struct SplitExp {
  HWY_INLINE explicit SplitExp(V x) {
    // Adding 1.5 × 2^23 rounds to an integer, which with the exponent's bias of 127 fills the low
    // bits.
    const V magic = constant(x, 0x1.8p23 + 127);
    const V biased = hn::MulAdd(x, constant(x, std::numbers::log2e), magic);
    const hn::RebindToUnsigned<Tag<Lane<V>>> bits;
    power = hn::BitCast(Tag<Lane<V>>(), hn::ShiftLeft<23>(hn::BitCast(bits, biased)));
    constexpr double short_ln2 = 0.693359375;  // its multiples are exact
    const V n = biased - magic;
    const V r = hn::NegMulAdd(n, constant(x, std::numbers::ln2 - short_ln2),
                              hn::NegMulAdd(n, constant(x, short_ln2), x));
    rest = hn::MulAdd(r * r,
                      polynomial(r, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5}), r);
  }

  V power;
  V rest;
};

template <class V>
HWY_INLINE V general_exp(V x) {
  // At these bounds the result has already overflowed or underflowed.
  return keep_nan(x, hn::Exp(Tag<Lane<V>>(), limit(x, sizeof(Lane<V>) == 4 ? 104.5 : 746)));
}

/// For the longer functions of Float64, which share one copy.
template <class V>
HWY_NOINLINE V called_exp(V x) {
  return general_exp(x);
}

/// `y` where `keep` is true, and `exp(x)` elsewhere.
template <class V, class Mask>
[[gnu::cold]] HWY_NOINLINE V exp_unless(Mask keep, V y, V x) {
  return hn::IfThenElse(keep, y, called_exp(x));
}

template <class V>
SPOOL_LONG_INLINE V exp(V x) {
  if (sizeof(Lane<V>) == 8) return general_exp(x);
  const SplitExp<V> e(x);
  const auto vanishes = x < constant(x, -104);
  const auto is_right = hn::Or(hn::Abs(x) < constant(x, 87), vanishes);
  const V y = hn::IfThenZeroElse(vanishes, hn::MulAdd(e.power, e.rest, e.power));
  return HWY_LIKELY(hn::AllTrue(Tag<Lane<V>>(), is_right)) ? y : exp_unless(is_right, y, x);
}

template <class V>
SPOOL_LONG_INLINE V expm1(V x) {
  const V one = constant(x, 1);
  if (sizeof(Lane<V>) == 8) {
    const V near_zero = hn::CopySign(hn::Expm1(Tag<Lane<V>>(), limit(x, 1)), x);
    return hn::IfThenElse(hn::Abs(x) < one, near_zero, called_exp(x) - one);
  }
  const SplitExp<V> e(hn::Max(x, constant(x, -40)));
  const auto is_right = x < constant(x, 87);
  const V y = hn::CopySign(hn::MulAdd(e.power, e.rest, e.power - one), x);
  return HWY_LIKELY(hn::AllTrue(Tag<Lane<V>>(), is_right)) ? y : exp_unless(is_right, y, x);
}

/// Mends a logarithm `y` whose argument `x` is not both positive and finite.
template <class V>
HWY_INLINE V mend_log(V x, V y) {
  y = hn::IfThenElse(x == constant(x, 0), constant(x, -infinity), y);
  y = hn::IfThenElse(x < constant(x, 0), constant(x, not_a_number), y);
  return hn::IfThenElse(x < constant(x, infinity), y, x);
}

template <class V>
SPOOL_LONG_INLINE V log(V x) {
  return mend_log(x, hn::Log(Tag<Lane<V>>(), x));
}

template <class V>
SPOOL_LONG_INLINE V log1p(V x) {
  return mend_log(x + constant(x, 1), hn::Log1p(Tag<Lane<V>>(), x));
}

/// `f(a, b)` on one lane at a time, for what only libm does well.
template <class V>
HWY_NOINLINE V by_lane(V a, V b, double (*f)(double, double)) {
  using T = Lane<V>;
  T u[lanes<T>];
  T v[lanes<T>];
  hn::StoreU(a, Tag<T>(), u);
  hn::StoreU(b, Tag<T>(), v);
  for (int64_t i = 0; i < lanes<T>; ++i) u[i] = static_cast<T>(f(u[i], v[i]));
  return hn::LoadU(Tag<T>(), u);
}

/// Highway's sine and cosine lose digits as the angle grows, so libm takes the large ones.
template <class V>
HWY_NOINLINE V sin_or_cos(V x, bool cosine) {
  const Tag<Lane<V>> d;
  const auto small = hn::Abs(x) < constant(x, 100);
  const V angle = hn::IfThenElseZero(small, x);
  const V y =
      cosine ? hn::Cos(d, angle) : hn::IfThenElse(x == constant(x, 0), x, hn::Sin(d, angle));
  if (hn::AllTrue(d, small)) return y;
  const auto exact = [](double a, double is_cosine) {
    return is_cosine != 0 ? std::cos(a) : std::sin(a);
  };
  return hn::IfThenElse(small, y, by_lane(x, constant(x, cosine ? 1 : 0), exact));
}

template <class V>
HWY_INLINE V sin(V x) {
  return sin_or_cos(x, false);
}

template <class V>
HWY_INLINE V cos(V x) {
  return sin_or_cos(x, true);
}

/// In Float32, the Taylor series near 0, and Abramowitz and Stegun's 7.1.26 elsewhere.
template <class V>
SPOOL_LONG_INLINE V erf(V x) {
  if (sizeof(Lane<V>) == 8) return by_lane(x, x, [](double a, double) { return std::erf(a); });
  const V one = constant(x, 1);
  const V series = polynomial(
      x * x, {-1.0 / 75600, 1.0 / 9360, -1.0 / 1320, 1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1});
  const V t = one / hn::MulAdd(hn::Abs(x), constant(x, 0.3275911), one);
  const V tail =
      polynomial(t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0});
  return hn::IfThenElse(hn::Abs(x) < constant(x, 0.8),
                        x * constant(x, 2 * std::numbers::inv_sqrtpi) * series,
                        hn::CopySign(hn::NegMulAdd(tail, exp(hn::Neg(x * x)), one), x));
}

/// `log(1 + exp(-|x|))`, by which softplus exceeds ReLU.
template <class V>
SPOOL_LONG_INLINE V softplus_excess(V x) {
  if (sizeof(Lane<V>) == 8) return log1p(called_exp(hn::Neg(hn::Abs(x))));
  const V e = exp(hn::Neg(hn::Abs(x)));
  const V z = e / (e + constant(x, 2));  // the series is that of 2 atanh(z), and z is at most 1/3
  return z *
         polynomial(z * z, {2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2});
}

/// `x`, or `bound` if that is less. NaN stays.
template <class V>
HWY_INLINE V at_most(V x, double bound) {
  return hn::IfThenElse(x > constant(x, bound), constant(x, bound), x);
}

template <class V>
SPOOL_LONG_INLINE V tanh(V x) {
  if (sizeof(Lane<V>) == 8) return keep_nan(x, hn::Tanh(Tag<Lane<V>>(), limit(x, 20)));
  const SplitExp<V> e(at_most(hn::Abs(x + x), 40));
  const V grown = hn::MulAdd(e.power, e.rest, e.power - constant(x, 1));
  return hn::CopySignToAbs(grown / (grown + constant(x, 2)), x);
}

template <class V>
SPOOL_LONG_INLINE V sigmoid(V x) {
  const V one = constant(x, 1);
  if (sizeof(Lane<V>) == 8) return one / (one + called_exp(hn::Neg(x)));
  const SplitExp<V> e(at_most(hn::Neg(at_most(x, 87)), 89));
  return one / hn::MulAdd(e.power, e.rest + one, one);
}

}  // namespace spool::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();
#endif
