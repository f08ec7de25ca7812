#include "kernels/elementwise.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

template <class T>
void unary(Unary op, const T* x, T* y, int64_t count) {
  using V = Vec<T>;
  const auto map = [=](auto f) HWY_ATTR {
    for (const auto s : Slots<T>{count}) s.store(y, f(s.load(x)));
  };
  switch (op) {
    case Unary::Neg: return map([](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::Abs: return map([](V v) HWY_ATTR { return hn::AndNot(hn::SignBit(Tag<T>()), v); });
    case Unary::Exp: return map([](V v) HWY_ATTR { return math::exp(v); });
    case Unary::Log: return map([](V v) HWY_ATTR { return math::log(v); });
    case Unary::Log1p: return map([](V v) HWY_ATTR { return math::log1p(v); });
    case Unary::Sin: return map([](V v) HWY_ATTR { return math::sin(v); });
    case Unary::Cos: return map([](V v) HWY_ATTR { return math::cos(v); });
    case Unary::Erf: return map([](V v) HWY_ATTR { return math::erf(v); });
    case Unary::Sqrt: return map([](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::Tanh: return map([](V v) HWY_ATTR { return math::tanh(v); });
    case Unary::Sigmoid: return map([](V v) HWY_ATTR { return math::sigmoid(v); });
    case Unary::Relu: return map([](V v) HWY_ATTR { return math::relu(v); });
  }
}

template <class T>
void binary(Binary op, Run left, Run right, T* y, int64_t count) {
  using V = Vec<T>;
  const T* a = left.data;
  const T* b = right.data;
  const auto map = [=](auto f) HWY_ATTR {
    const V first_a = hn::Set(Tag<T>(), *a);
    const V first_b = hn::Set(Tag<T>(), *b);
    for (const auto s : Slots<T>{count}) {
      s.store(y, f(left.repeated ? first_a : s.load(a), right.repeated ? first_b : s.load(b)));
    }
  };
  switch (op) {
    case Binary::Add: return map([](V u, V v) HWY_ATTR { return u + v; });
    case Binary::Sub: return map([](V u, V v) HWY_ATTR { return u - v; });
    case Binary::Mul: return map([](V u, V v) HWY_ATTR { return u * v; });
    case Binary::Div: return map([](V u, V v) HWY_ATTR { return u / v; });
    case Binary::Pow: return map([](V u, V v) HWY_ATTR { return math::pow(u, v); });
    case Binary::Maximum: return map([](V u, V v) HWY_ATTR { return math::maximum(u, v); });
    case Binary::Minimum: return map([](V u, V v) HWY_ATTR { return math::minimum(u, v); });
    case Binary::TanhSlope: return map([](V u, V v) HWY_ATTR { return math::tanh_slope(u, v); });
    case Binary::SigmoidSlope:
      return map([](V u, V v) HWY_ATTR { return math::sigmoid_slope(u, v); });
    case Binary::ReluSlope: return map([](V u, V v) HWY_ATTR { return math::relu_slope(u, v); });
  }
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void unary(Unary op, DType dtype, In x, Out y, int64_t count) {
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, unary, op, x.plus(begin, dtype), y.plus(begin, dtype), end - begin);
  });
}

void binary(Binary op, DType dtype, Run a, Run b, Out y, int64_t count) {
  if (count == 0) return;
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    const auto part = [&](Run run) {
      return run.repeated ? run : Run{run.data.plus(begin, dtype)};
    };
    SPOOL_DISPATCH(dtype, binary, op, part(a), part(b), y.plus(begin, dtype), end - begin);
  });
}

}  // namespace spool::kernels
#endif
