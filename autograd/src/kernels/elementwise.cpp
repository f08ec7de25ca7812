#include "kernels/elementwise.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/floored.hpp"
#include "kernels/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

/// Stores `f(a, b)`. It works from copies, so that the compiler knows no store changes them.
template <class T, class F>
HWY_INLINE void map_rows(const Run& left, const Run& right, const Destination& to, const F& f) {
  const int64_t width = to.width;
  const bool repeats_a = left.repeated, repeats_b = right.repeated, adds = to.accumulate;
  for (int64_t row = 0; row < to.rows; ++row) {
    const T* a = static_cast<const T*>(left.data) + row * left.stride;
    const T* b = static_cast<const T*>(right.data) + row * right.stride;
    T* y = static_cast<T*>(to.data) + row * to.stride;
    const Vec<T> first_a = hn::Set(Tag<T>(), *a);
    const Vec<T> first_b = hn::Set(Tag<T>(), *b);
    for (const auto s : Slots<T>{width}) {
      const Vec<T> v = f(repeats_a ? first_a : s.load(a), repeats_b ? first_b : s.load(b));
      s.store(y, adds ? s.load(y) + v : v);
    }
  }
}

template <class T>
void unary(Unary op, const Run& x, const Destination& y) {
  using V = Vec<T>;
  const auto map = [&](auto f) HWY_ATTR {
    map_rows<T>({x.data, false, x.stride}, {x.data, true}, y,
                [&](V v, V /*unused*/) HWY_ATTR { return f(v); });
  };
  switch (op) {
    case Unary::Neg: return map([](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::Abs: return map([](V v) HWY_ATTR { return hn::AndNot(hn::SignBit(Tag<T>()), v); });
    case Unary::Sign: return map([](V v) HWY_ATTR { return math::sign(v); });
    case Unary::Floor: return map([](V v) HWY_ATTR { return math::floor(v); });
    case Unary::Round: return map([](V v) HWY_ATTR { return hn::Round(v); });
    case Unary::Exp: return map([](V v) HWY_ATTR { return math::exp(v); });
    case Unary::Expm1: return map([](V v) HWY_ATTR { return math::expm1(v); });
    case Unary::Log: return map([](V v) HWY_ATTR { return math::log(v); });
    case Unary::Log1p: return map([](V v) HWY_ATTR { return math::log1p(v); });
    case Unary::Sin: return map([](V v) HWY_ATTR { return math::sin(v); });
    case Unary::Cos: return map([](V v) HWY_ATTR { return math::cos(v); });
    case Unary::Erf: return map([](V v) HWY_ATTR { return math::erf(v); });
    case Unary::Sqrt: return map([](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::Tanh: return map([](V v) HWY_ATTR { return math::tanh(v); });
    case Unary::Sigmoid: return map([](V v) HWY_ATTR { return math::sigmoid(v); });
    case Unary::Relu: return map([](V v) HWY_ATTR { return math::relu(v); });
    case Unary::Gelu: return map([](V v) HWY_ATTR { return v * math::normal_cdf(v); });
    case Unary::Copy: return map([](V v) HWY_ATTR { return v; });
  }
}

template <class T>
void binary(Binary op, const Run& a, const Run& b, const Destination& y) {
  using V = Vec<T>;
  const auto map = [&](auto f) HWY_ATTR { map_rows<T>(a, b, y, f); };
  switch (op) {
    case Binary::Add: return map([](V u, V v) HWY_ATTR { return u + v; });
    case Binary::Sub: return map([](V u, V v) HWY_ATTR { return u - v; });
    case Binary::Mul: return map([](V u, V v) HWY_ATTR { return u * v; });
    case Binary::Div: return map([](V u, V v) HWY_ATTR { return u / v; });
    case Binary::FloorDivide:
      return map([](V u, V v) HWY_ATTR { return math::by_lane(u, v, floored_quotient); });
    case Binary::Remainder:
      return map([](V u, V v) HWY_ATTR { return math::by_lane(u, v, floored_remainder); });
    case Binary::Pow: return map([](V u, V v) HWY_ATTR { return math::pow(u, v); });
    case Binary::Maximum: return map([](V u, V v) HWY_ATTR { return math::maximum(u, v); });
    case Binary::Minimum: return map([](V u, V v) HWY_ATTR { return math::minimum(u, v); });
    case Binary::TanhSlope: return map([](V u, V v) HWY_ATTR { return math::tanh_slope(u, v); });
    case Binary::SigmoidSlope:
      return map([](V u, V v) HWY_ATTR { return math::sigmoid_slope(u, v); });
    case Binary::GeluSlope:
      return map([](V u, V v) HWY_ATTR {
        return u * hn::MulAdd(v, math::normal_pdf(v), math::normal_cdf(v));
      });
    case Binary::ReluSlope: return map([](V u, V v) HWY_ATTR { return math::relu_slope(u, v); });
  }
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

namespace {

/// Joins rows that lie end to end, and calls `kernel` on each thread's part.
template <class Kernel>
void in_parts(DType dtype, const Run& a, const Run& b, const Destination& whole,
              const Kernel& kernel) {
  const auto joins = [&](const Run& x) { return x.stride == (x.repeated ? 0 : whole.width); };
  const bool one_row = whole.stride == whole.width && joins(a) && joins(b);
  const Destination y{whole.data, one_row ? 1 : whole.rows,
                      whole.width * (one_row ? whole.rows : 1), whole.stride, whole.accumulate};
  if (y.width == 0) return;
  if (y.rows * y.width < 2 * work_per_thread || y.stride == 0) return kernel(a, b, y);

  const bool by_rows = y.rows > 1;
  parallel_for(by_rows ? y.rows : y.width, by_rows ? y.width : 1, [&](int64_t begin, int64_t end) {
    const auto from_begin = [&](Run x) {
      x.data = x.data.plus(begin * (by_rows ? x.stride : x.repeated ? 0 : 1), dtype);
      return x;
    };
    Destination part = y;
    part.data = y.data.plus(begin * (by_rows ? y.stride : 1), dtype);
    (by_rows ? part.rows : part.width) = end - begin;
    kernel(from_begin(a), from_begin(b), part);
  });
}

}  // namespace

void unary(Unary op, DType dtype, const Run& x, const Destination& y) {
  const Run rows{x.data, false, x.stride};
  in_parts(dtype, rows, rows, y,
           [&](const Run& part, const Run& /*the same*/, const Destination& to) {
             SPOOL_DISPATCH(dtype, unary, op, part, to);
           });
}

void binary(Binary op, DType dtype, const Run& a, const Run& b, const Destination& y) {
  if (y.rows == 1 && y.width > 0 && y.width < work_per_thread)
    return SPOOL_DISPATCH(dtype, binary, op, a, b, y);
  in_parts(dtype, a, b, y, [&](const Run& u, const Run& v, const Destination& to) {
    SPOOL_DISPATCH(dtype, binary, op, u, v, to);
  });
}

}  // namespace spool::kernels
#endif
