#include "kernels/elementwise/update.hpp"

#include "kernels/simd/dispatch.hpp"
#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/update.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// An infinite weight, such as a CRF's forbidden transition, does not decay.
template <class T>
Vec<T> with_decay(Vec<T> gradient, Vec<T> weight, double decay) {
  return hn::MulAdd(splat<T>(decay), hn::IfThenZeroElse(hn::IsInf(weight), weight), gradient);
}

// Rules are taken by value, so that the compiler knows no store changes them.

template <class T>
void sgd_update(SgdRule rule, int64_t begin, int64_t end, T* parameter, const T* gradient,
                T* velocity) {
  const Vec<T> momentum = splat<T>(rule.momentum);
  const Vec<T> intake = splat<T>(rule.step == 1 ? 1 : 1 - rule.dampening);
  for (const auto s : Slots<T>{end, begin}) {
    const Vec<T> w = s.load(parameter);
    Vec<T> g = s.load(gradient);
    if (rule.weight_decay != 0) g = with_decay<T>(g, w, rule.weight_decay);
    if (velocity != nullptr) {
      const Vec<T> v = hn::MulAdd(momentum, s.load(velocity), intake * g);
      s.store(velocity, v);
      g = rule.nesterov ? hn::MulAdd(momentum, v, g) : v;
    }
    s.store(parameter, hn::NegMulAdd(splat<T>(rule.lr), g, w));
  }
}

template <class T>
void adam_update(AdamRule rule, int64_t begin, int64_t end, T* parameter, const T* gradient,
                 T* mean, T* square, T* largest_square) {
  const FlushDenormals flush;  // the moments of an unused embedding row decay for ever
  const Vec<T> step_size = splat<T>(rule.lr / (1 - std::pow(rule.beta1, rule.step)));
  const Vec<T> unbias = splat<T>(1 / std::sqrt(1 - std::pow(rule.beta2, rule.step)));
  const Vec<T> shrink = splat<T>(rule.decoupled ? 1 - rule.lr * rule.weight_decay : 1);
  const bool decays_gradient = !rule.decoupled && rule.weight_decay != 0;
  for (const auto s : Slots<T>{end, begin}) {
    const Vec<T> w = s.load(parameter);
    Vec<T> g = s.load(gradient);
    if (decays_gradient) g = with_decay<T>(g, w, rule.weight_decay);
    const Vec<T> m = hn::MulAdd(splat<T>(rule.beta1), s.load(mean), splat<T>(1 - rule.beta1) * g);
    Vec<T> v = hn::MulAdd(splat<T>(rule.beta2), s.load(square), splat<T>(1 - rule.beta2) * g * g);
    s.store(mean, m);
    s.store(square, v);
    if (largest_square != nullptr) {
      v = math::maximum(v, s.load(largest_square));
      s.store(largest_square, v);
    }
    const Vec<T> direction = m / hn::MulAdd(hn::Sqrt(v), unbias, splat<T>(rule.eps));
    const Vec<T> shrunk = hn::IfThenElse(hn::IsInf(w), w, w * shrink);
    s.store(parameter, hn::NegMulAdd(step_size, direction, shrunk));
  }
}

template <class T>
void rmsprop_update(RmspropRule rule, int64_t begin, int64_t end, T* parameter, const T* gradient,
                    T* square, T* velocity, T* mean) {
  const FlushDenormals flush;
  const Vec<T> decay = splat<T>(rule.alpha);
  const Vec<T> intake = splat<T>(1 - rule.alpha);
  for (const auto s : Slots<T>{end, begin}) {
    const Vec<T> w = s.load(parameter);
    Vec<T> g = s.load(gradient);
    if (rule.weight_decay != 0) g = with_decay<T>(g, w, rule.weight_decay);
    Vec<T> v = hn::MulAdd(decay, s.load(square), intake * g * g);
    s.store(square, v);
    if (mean != nullptr) {
      const Vec<T> m = hn::MulAdd(decay, s.load(mean), intake * g);
      s.store(mean, m);
      v = math::relu(hn::NegMulAdd(m, m, v));  // rounding can take a variance below 0
    }
    Vec<T> direction = g / (hn::Sqrt(v) + splat<T>(rule.eps));
    if (velocity != nullptr) {
      direction = hn::MulAdd(splat<T>(rule.momentum), s.load(velocity), direction);
      s.store(velocity, direction);
    }
    s.store(parameter, hn::NegMulAdd(splat<T>(rule.lr), direction, w));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void sgd_update(DType dtype, const SgdRule& rule, int64_t count, Out parameter, In gradient,
                Out velocity) {
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, sgd_update, rule, begin, end, parameter, gradient, velocity);
  });
}

void adam_update(DType dtype, const AdamRule& rule, int64_t count, Out parameter, In gradient,
                 Out mean, Out square, Out largest_square) {
  parallel_for(count, 4, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, adam_update, rule, begin, end, parameter, gradient, mean, square,
                   largest_square);
  });
}

void rmsprop_update(DType dtype, const RmspropRule& rule, int64_t count, Out parameter, In gradient,
                    Out square, Out velocity, Out mean) {
  parallel_for(count, 4, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, rmsprop_update, rule, begin, end, parameter, gradient, square, velocity,
                   mean);
  });
}

}  // namespace spool::kernels
#endif
