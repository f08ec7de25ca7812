#include "kernels/curves.hpp"

#include "kernels/dispatch.hpp"
#include "kernels/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/curves.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

// `(1 + tanh(u)) / 2` is `sigmoid(2 u)`, and in GELU `2 u = x (linear + cubic x²)`.
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;

/// `count` is a whole number of vectors, which keeps each of the many loops short.
template <class T>
HWY_NOINLINE void curve_values(Curve f, const T* from, T* to, int64_t count) {
  using V = Vec<T>;
  const auto map = [=](auto value) HWY_ATTR {
    for (int64_t i = 0; i < count; i += lanes<T>)
      hn::StoreU(value(hn::LoadU(Tag<T>(), from + i)), Tag<T>(), to + i);
  };
  const V zero = splat<T>(0), scale = splat<T>(f.scale), threshold = splat<T>(f.threshold);
  switch (f.kind) {
    using enum Curve::Kind;
    case Abs: return map([](V x) HWY_ATTR { return hn::AndNot(hn::SignBit(Tag<T>()), x); });
    case Cube: return map([](V x) HWY_ATTR { return x * x * x; });
    case Rsqrt: return map([](V x) HWY_ATTR { return splat<T>(1) / hn::Sqrt(x); });
    case Expm1: return map([](V x) HWY_ATTR { return math::expm1(x); });
    case Log1p: return map([](V x) HWY_ATTR { return math::log1p(x); });
    case Sin: return map([](V x) HWY_ATTR { return math::sin(x); });
    case Cos: return map([](V x) HWY_ATTR { return math::cos(x); });
    case Erf: return map([](V x) HWY_ATTR { return math::erf(x); });
    case Silu: return map([](V x) HWY_ATTR { return x * math::sigmoid(x); });
    case LogSigmoid:
      return map([&](V x) HWY_ATTR { return math::minimum(x, zero) - math::softplus_excess(x); });
    case Elu:
      return map([&](V x) HWY_ATTR { return hn::IfThenElse(x > zero, x, scale * math::expm1(x)); });
    case LeakyRelu:
      return map([&](V x) HWY_ATTR { return hn::IfThenElse(x > zero, x, x * scale); });
    case Gelu: return map([](V x) HWY_ATTR { return x * math::normal(x).below; });
    case TanhGelu:
      return map([](V x) HWY_ATTR {
        return x * math::sigmoid(x * math::polynomial(x * x, {gelu_cubic, gelu_linear}));
      });
    case Softplus:
      return map([&](V x) HWY_ATTR {
        const V u = x * scale;
        return hn::IfThenElse(u > threshold, x, (math::relu(u) + math::softplus_excess(u)) / scale);
      });
  }
}

template <class T>
HWY_NOINLINE void curve_slopes(Curve f, const T* from, const T* gradient, T* to, int64_t count) {
  using V = Vec<T>;
  const auto map = [=](auto slope) HWY_ATTR {
    const Tag<T> d;
    for (int64_t i = 0; i < count; i += lanes<T>)
      hn::StoreU(hn::LoadU(d, gradient + i) * slope(hn::LoadU(d, from + i)), d, to + i);
  };
  const V zero = splat<T>(0), one = splat<T>(1);
  const V scale = splat<T>(f.scale), threshold = splat<T>(f.threshold);
  switch (f.kind) {
    using enum Curve::Kind;
    case Abs: return map([](V x) HWY_ATTR { return math::sign(x); });
    case Cube: return map([](V x) HWY_ATTR { return splat<T>(3) * x * x; });
    case Rsqrt: return map([](V x) HWY_ATTR { return splat<T>(-0.5) / (x * hn::Sqrt(x)); });
    case Expm1: return map([](V x) HWY_ATTR { return math::exp(x); });
    case Log1p: return map([&](V x) HWY_ATTR { return one / (one + x); });
    case Sin: return map([](V x) HWY_ATTR { return math::cos(x); });
    case Cos: return map([](V x) HWY_ATTR { return hn::Neg(math::sin(x)); });
    case Erf:
      return map([](V x) HWY_ATTR {
        return splat<T>(2 * std::numbers::inv_sqrtpi) * math::exp(hn::Neg(x * x));
      });
    case Silu:
      return map([&](V x) HWY_ATTR {
        const V gate = math::sigmoid(x);
        return gate * hn::MulAdd(x, one - gate, one);
      });
    case LogSigmoid: return map([](V x) HWY_ATTR { return math::sigmoid(hn::Neg(x)); });
    case Elu:
      return map([&](V x) HWY_ATTR { return hn::IfThenElse(x > zero, one, scale * math::exp(x)); });
    case LeakyRelu: return map([&](V x) HWY_ATTR { return hn::IfThenElse(x > zero, one, scale); });
    case Gelu:
      return map([](V x) HWY_ATTR {
        const auto [below, density] = math::normal(x);
        return hn::MulAdd(x, density, below);
      });
    case TanhGelu:
      return map([](V x) HWY_ATTR {
        const V gate = math::sigmoid(x * math::polynomial(x * x, {gelu_cubic, gelu_linear}));
        return hn::MulAdd(math::sigmoid_slope(x, gate),
                          math::polynomial(x * x, {3 * gelu_cubic, gelu_linear}), gate);
      });
    case Softplus:
      return map([&](V x) HWY_ATTR {
        return hn::IfThenElse(x * scale > threshold, one, math::sigmoid(x * scale));
      });
  }
}

template <class T>
void curve(const Curve& f, const T* x, const T* gradient, T* y, int64_t begin, int64_t end) {
  const int64_t whole = (end - begin) / lanes<T> * lanes<T>;
  if (gradient == nullptr) {
    curve_values(f, x + begin, y + begin, whole);
  } else {
    curve_slopes(f, x + begin, gradient + begin, y + begin, whole);
  }
  const Slot<T> rest{begin + whole, end};
  if (rest.at == end) return;
  T padded[2][lanes<T>];
  hn::StoreU(rest.load(x), Tag<T>(), padded[0]);
  if (gradient == nullptr) {
    curve_values(f, padded[0], padded[0], lanes<T>);
  } else {
    hn::StoreU(rest.load(gradient), Tag<T>(), padded[1]);
    curve_slopes(f, padded[0], padded[1], padded[0], lanes<T>);
  }
  rest.store(y, hn::LoadU(Tag<T>(), padded[0]));
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void curve(const Curve& f, DType dtype, In x, In gradient, Out y, int64_t count) {
  parallel_for(count, 2, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, curve, f, x, gradient, y, begin, end);
  });
}

}  // namespace spool::kernels
#endif
