#include "fused/cross_entropy.hpp"

#include "kernels/cross_entropy.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check(const char* op, const Tensor& scores, const Tensor& targets, const Tensor& weights,
           int64_t ignore_index) {
  require_one_float_dtype(op, std::array{scores, weights});
  require(scores.dim() == 2 && scores.size(1) > 0,
          "{}: expected [rows, classes] scores, got shape {}", op, scores.shape());
  require(targets.dtype() == DType::Int64, "{}: class targets must be Int64, got {}", op,
          targets.dtype());
  const int64_t classes = scores.size(1);
  require_shape(op, "targets", targets, {scores.size(0)});
  require(weights.shape() == Dims{classes},
          "{}: expected a weight for each of {} classes, got shape {}", op, classes,
          weights.shape());
  for (const int64_t target : targets.values<int64_t>()) {
    require(target == ignore_index || (target >= 0 && target < classes),
            "{}: target {} is out of range for {} classes, and is not ignore_index ({})", op,
            target, classes, ignore_index);
  }
}

/// The kernel's view of contiguous `{logits, targets, weights}`.
kernels::CrossEntropy problem_of(const std::array<Tensor, 3>& t, int64_t ignore_index,
                                 double smoothing) {
  return {t[0].size(0), t[0].size(1), in(t[0]), in(t[1]), in(t[2]), ignore_index, smoothing};
}

}  // namespace

Tensor nll_rows(const Tensor& log_probs, const Tensor& targets, const Tensor& class_weights,
                int64_t ignore_index) {
  check("nll_loss", log_probs, targets, class_weights, ignore_index);
  const Tensor ignored = targets == ignore_index;
  const Tensor classes = masked_fill(targets, ignored, 0);
  const Tensor at_target =
      masked_fill(squeeze(gather(log_probs, 1, unsqueeze(classes, 1)), 1), ignored, 0);
  return (0 - at_target) * index_select(class_weights, 0, classes);
}

Tensor composed::cross_entropy_rows(const Tensor& logits, const Tensor& targets,
                                    const Tensor& class_weights, int64_t ignore_index,
                                    double label_smoothing) {
  check("cross_entropy", logits, targets, class_weights, ignore_index);
  const Tensor ignored = targets == ignore_index;
  const Tensor log_probs = log_softmax(masked_fill(logits, unsqueeze(ignored, 1), 0), 1);
  const Tensor at_target = nll_rows(log_probs, targets, class_weights, ignore_index);
  if (label_smoothing == 0) return at_target;
  const Tensor everywhere = masked_fill(-mean(log_probs * class_weights, 1), ignored, 0);
  return (1 - label_smoothing) * at_target + label_smoothing * everywhere;
}

Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing) {
  check("cross_entropy", logits, targets, class_weights, ignore_index);
  const std::array inputs{logits.contiguous(), targets.contiguous(), class_weights.contiguous()};
  if (defers({logits}) && !class_weights.requires_grad()) {
    return defer("cross_entropy", {inputs[0], inputs[1], inputs[2]}, {logits.size(0)},
                 logits.dtype(), [=](Arguments t) {
                   return cross_entropy_rows(t[0], t[1], t[2], ignore_index, label_smoothing);
                 });
  }
  BuiltIn op("cross_entropy", inputs);
  op.attribute("ignore_index", ignore_index);
  if (label_smoothing > 0) op.attribute("label_smoothing", label_smoothing);
  for (const Tensor& input : inputs) op.save(input);
  Tensor losses = empty({logits.size(0)}, logits.dtype());
  kernels::cross_entropy(logits.dtype(), problem_of(inputs, ignore_index, label_smoothing),
                         out(losses));

  return op.record(std::move(losses), [=](const Backward& b) -> Gradients {
    if (is_grad_enabled() || b.needs(2)) {
      return b.through([&](const std::vector<Tensor>& t) {
        return std::vector{
            composed::cross_entropy_rows(t[0], t[1], t[2], ignore_index, label_smoothing)};
      });
    }
    const std::array saved{b.saved(0), b.saved(1), b.saved(2)};
    const Tensor gradient = empty(b.shape(0), b.grad().dtype());
    kernels::cross_entropy_backward(gradient.dtype(),
                                    problem_of(saved, ignore_index, label_smoothing),
                                    in(b.grad().contiguous()), out(gradient));
    return {gradient, Tensor{}, Tensor{}};
  });
}

}  // namespace spool
