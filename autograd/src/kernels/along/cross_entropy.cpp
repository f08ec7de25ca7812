#include "kernels/along/cross_entropy.hpp"

#include "kernels/along/softmax.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/along/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/along/softmax-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

// With weights w, smoothing e and C classes, the loss is -sum(q log p), where
// q = (1 - e) w[target] at the target, plus e w / C at every class.

template <class T>
void cross_entropy(const CrossEntropy& p, int64_t begin, int64_t end, T* losses) {
  const T* weights = p.class_weights;
  const Scratch<T> probabilities(p.classes);
  for (int64_t row = begin; row < end; ++row) {
    const int64_t target = p.targets[row];
    losses[row] = 0;
    if (target == p.ignore_index) continue;
    const T* logits = static_cast<const T*>(p.logits) + row * p.classes;
    const auto [peak, total] = softmax_row(logits, probabilities.data(), p.classes);
    const T log_total = std::log(total);
    losses[row] =
        static_cast<T>(1 - p.smoothing) * weights[target] * (peak - logits[target] + log_total);
    if (p.smoothing == 0) continue;
    Vec<T> spread = splat<T>(0);
    for (const auto s : Slots<T>{p.classes}) {
      spread += s.load(weights) * (splat<T>(peak) - s.load(logits) + splat<T>(log_total));
    }
    losses[row] +=
        static_cast<T>(p.smoothing / static_cast<double>(p.classes)) * sum_of_lanes<T>(spread);
  }
}

/// The gradient is `sum(q) p - q`.
template <class T>
void cross_entropy_backward(const CrossEntropy& p, int64_t begin, int64_t end,
                            const T* loss_gradients, T* logit_gradients) {
  const T* weights = p.class_weights;
  const auto share = static_cast<T>(p.smoothing / static_cast<double>(p.classes));
  T spread = 0;
  for (int64_t c = 0; c < p.classes; ++c) spread += share * weights[c];

  for (int64_t row = begin; row < end; ++row) {
    const int64_t target = p.targets[row];
    T* out = logit_gradients + row * p.classes;
    if (target == p.ignore_index) {
      std::fill_n(out, p.classes, T{0});
      continue;
    }
    softmax_row(static_cast<const T*>(p.logits) + row * p.classes, out, p.classes);
    const T at_target = static_cast<T>(1 - p.smoothing) * weights[target];
    for (const auto s : Slots<T>{p.classes}) {
      const Vec<T> slope =
          splat<T>(at_target + spread) * s.load(out) - splat<T>(share) * s.load(weights);
      s.store(out, splat<T>(loss_gradients[row]) * slope);
    }
    out[target] -= loss_gradients[row] * at_target;
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void cross_entropy(DType dtype, const CrossEntropy& problem, Out losses) {
  parallel_for(problem.rows, softmax_cost * problem.classes, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, cross_entropy, problem, begin, end, losses);
  });
}

void cross_entropy_backward(DType dtype, const CrossEntropy& problem, In loss_gradients,
                            Out logit_gradients) {
  parallel_for(problem.rows, softmax_cost * problem.classes, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, cross_entropy_backward, problem, begin, end, loss_gradients,
                   logit_gradients);
  });
}

}  // namespace spool::kernels
#endif
