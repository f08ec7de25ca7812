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

#include "kernels/vectors-inl.hpp"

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
HWY_INLINE V relu(V x) {
  return hn::IfThenZeroElse(x < constant(x, 0), x);
}

/// `gradient`, where the ReLU that gave `y` was open.
template <class V>
HWY_INLINE V relu_slope(V gradient, V y) {
  return hn::IfThenZeroElse(y <= constant(y, 0), gradient);
}

template <class V>
HWY_INLINE V exp(V x) {
  // At these bounds the result has already overflowed or underflowed.
  return keep_nan(x, hn::Exp(Tag<Lane<V>>(), limit(x, sizeof(Lane<V>) == 4 ? 104.5 : 746)));
}

/// Mends a logarithm `y` whose argument `x` is not both positive and finite.
template <class V>
HWY_INLINE V mend_log(V x, V y) {
  y = hn::IfThenElse(x == constant(x, 0), constant(x, -infinity), y);
  y = hn::IfThenElse(x < constant(x, 0), constant(x, not_a_number), y);
  return hn::IfThenElse(x < constant(x, infinity), y, x);
}

template <class V>
HWY_INLINE V log(V x) {
  return mend_log(x, hn::Log(Tag<Lane<V>>(), x));
}

template <class V>
HWY_INLINE V log1p(V x) {
  return mend_log(x + constant(x, 1), hn::Log1p(Tag<Lane<V>>(), x));
}

template <class V>
HWY_INLINE V tanh(V x) {
  return keep_nan(x, hn::Tanh(Tag<Lane<V>>(), limit(x, 20)));
}

template <class V>
HWY_INLINE V tanh_slope(V gradient, V y) {
  return gradient * hn::NegMulAdd(y, y, constant(y, 1));
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  return constant(x, 1) / (constant(x, 1) + exp(hn::Neg(x)));
}

template <class V>
HWY_INLINE V sigmoid_slope(V gradient, V y) {
  return gradient * (constant(y, 1) - y) * y;
}

}  // namespace spool::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();
#endif
