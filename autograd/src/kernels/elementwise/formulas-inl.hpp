// The rows of elementwise.def, on vectors. Highway includes this once for each target.
#if defined(SPOOL_KERNELS_FORMULAS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOOL_KERNELS_FORMULAS_INL
#undef SPOOL_KERNELS_FORMULAS_INL
#else
#define SPOOL_KERNELS_FORMULAS_INL
#endif

#include "kernels/elementwise/widened-inl.hpp"
#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE::formulas {

using math::cos, math::erf, math::exp, math::expm1, math::floor, math::log, math::log1p;
using math::maximum, math::minimum, math::sigmoid, math::sign, math::sin, math::softplus_excess;
using math::tanh, std::numbers::inv_sqrtpi, std::numbers::sqrt2;

template <class V>
concept Vector = std::same_as<V, Vec<float>> || std::same_as<V, Vec<double>>;
template <class V>
using Mask = hn::Mask<Tag<math::Lane<V>>>;

// clang-format off
// A number beside a vector stands for a vector of copies.
#define SPOOL_WITH_NUMBERS(op)                                                                     \
  template <Vector V> HWY_INLINE auto operator op(V a, double b) { return a op math::constant(a, b); } \
  template <Vector V> HWY_INLINE auto operator op(double a, V b) { return math::constant(b, a) op b; }
SPOOL_WITH_NUMBERS(+) SPOOL_WITH_NUMBERS(-) SPOOL_WITH_NUMBERS(*) SPOOL_WITH_NUMBERS(/)
SPOOL_WITH_NUMBERS(<) SPOOL_WITH_NUMBERS(>) SPOOL_WITH_NUMBERS(<=) SPOOL_WITH_NUMBERS(>=)
SPOOL_WITH_NUMBERS(==)
#undef SPOOL_WITH_NUMBERS

HWY_INLINE auto operator&(Mask<Vec<float>> a, Mask<Vec<float>> b) { return hn::And(a, b); }
HWY_INLINE auto operator&(Mask<Vec<double>> a, Mask<Vec<double>> b) { return hn::And(a, b); }
template <Vector V> HWY_INLINE V operator-(V x) { return hn::Neg(x); }
template <Vector V> HWY_INLINE V abs(V x) { return hn::AndNot(hn::SignBit(Tag<math::Lane<V>>()), x); }
template <Vector V> HWY_INLINE V sqrt(V x) { return hn::Sqrt(x); }
template <Vector V> HWY_INLINE V round(V x) { return hn::Round(x); }
template <Vector V> HWY_INLINE V zeros_like(V x) { return math::constant(x, 0); }
template <Vector V> HWY_INLINE V maximum(V a, double b) { return maximum(a, math::constant(a, b)); }
template <Vector V> HWY_INLINE V minimum(V a, double b) { return minimum(a, math::constant(a, b)); }
template <Vector V> HWY_INLINE V where(Mask<V> m, V a, V b) { return hn::IfThenElse(m, a, b); }
template <Vector V> HWY_INLINE V where(Mask<V> m, double a, V b) { return where(m, math::constant(b, a), b); }
template <Vector V> HWY_INLINE V where(Mask<V> m, V a, double b) { return where(m, a, math::constant(a, b)); }
template <Vector V> HWY_INLINE V pow(V a, V b) { return widened(Function::pow, a, b); }
template <Vector V> HWY_INLINE V remainder(V a, V b) { return widened(Function::remainder, a, b); }
template <Vector V> HWY_INLINE V floor_divide(V a, V b) { return widened(Function::floor_divide, a, b); }
/// `a - b`, but 0 between equal infinities.
template <Vector V> HWY_INLINE V gap(V a, V b) { return where(a == b, 0, a - b); }
// clang-format on

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-parameter"
// NOLINTBEGIN(misc-unused-parameters, bugprone-macro-parentheses, bugprone-branch-clone)
#define SPOOL_ROW(name, arity, a, b, p, q, value, a_share, b_share)                    \
  template <Vector V>                                                                  \
  HWY_INLINE V value_of_##name(V a, V b, double p, double q) {                         \
    return value;                                                                      \
  }                                                                                    \
  template <size_t Input, Vector V>                                                    \
  HWY_INLINE V share_of_##name(V g, V y, V a, V b, double p, double q) {               \
    if constexpr (Input == 0) return a_share;                                          \
    if constexpr (Input == 1) return b_share;                                          \
  }                                                                                    \
  template <Vector V>                                                                  \
  HWY_INLINE V share_of_##name(V g, V y) { /* for a formula that reads nothing else */ \
    return share_of_##name<0>(g, y, y, y, 0, 0);                                       \
  }
#include "spool/autograd/ops/elementwise.def"
// NOLINTEND(misc-unused-parameters, bugprone-macro-parentheses, bugprone-branch-clone)
#pragma GCC diagnostic pop

}  // namespace spool::kernels::HWY_NAMESPACE::formulas
HWY_AFTER_NAMESPACE();
#endif
