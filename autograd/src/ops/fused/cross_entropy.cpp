#include "fused/cross_entropy.hpp"

#include "kernels/along/cross_entropy.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check_shapes(const char* op, const Tensor& scores, const Tensor& targets,
                  const Tensor& weights) {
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
}

void check_targets(const char* op, const Tensor& targets, int64_t classes, int64_t ignore_index) {
  for (const int64_t target : targets.values<int64_t>()) {
    require(target == ignore_index || (target >= 0 && target < classes),
            "{}: target {} is out of range for {} classes, and is not ignore_index ({})", op,
            target, classes, ignore_index);
  }
}

/// Its inputs are contiguous logits, targets and weights.
struct CrossEntropy {
  static constexpr auto name = "cross_entropy";
  int64_t ignore_index;
  double smoothing;
  bool operator==(const CrossEntropy&) const = default;

  kernels::CrossEntropy problem(Inputs t) const {
    return {t[0].size(0), t[0].size(1), in(t[0]), in(t[1]), in(t[2]), ignore_index, smoothing};
  }
  Layout shape(Inputs x) const {
    check_shapes(name, x[0], x[1], x[2]);
    return {{x[0].size(0)}, x[0].dtype()};
  }
  void check(Inputs x) const { check_targets(name, x[1], x[0].size(1), ignore_index); }
  Tensor compute(Forward& f) const {
    for (const Tensor& input : f.inputs()) f.save(input);
    Tensor losses = f.empty();
    kernels::cross_entropy(losses.dtype(), problem(f.inputs()), out(losses));
    return losses;
  }
  Gradients derivative(const Backward& b) const {
    if (is_grad_enabled() || b.needs(2)) {
      return b.through([&](const std::vector<Tensor>& t) {
        return std::vector{composed::cross_entropy_rows(t[0], t[1], t[2], ignore_index, smoothing)};
      });
    }
    const Tensor gradient = empty(b.shape(0), b.grad().dtype());
    kernels::cross_entropy_backward(gradient.dtype(), problem({b.saved(0), b.saved(1), b.saved(2)}),
                                    in(b.grad().contiguous()), out(gradient));
    return {gradient, Tensor{}, Tensor{}};
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.leading = 1, .shared = {2}};
  }
  void settings(autograd::Settings& list) const {
    list.add("ignore_index", ignore_index);
    if (smoothing > 0) list.add("label_smoothing", smoothing);
  }
};

}  // namespace

Tensor nll_rows(const Tensor& log_probs, const Tensor& targets, const Tensor& class_weights,
                int64_t ignore_index) {
  check_shapes("nll_loss", log_probs, targets, class_weights);
  check_targets("nll_loss", targets, log_probs.size(1), ignore_index);
  const Tensor ignored = targets == ignore_index;
  const Tensor classes = masked_fill(targets, ignored, 0);
  const Tensor at_target =
      masked_fill(squeeze(gather(log_probs, 1, unsqueeze(classes, 1)), 1), ignored, 0);
  return (0 - at_target) * index_select(class_weights, 0, classes);
}

Tensor composed::cross_entropy_rows(const Tensor& logits, const Tensor& targets,
                                    const Tensor& class_weights, int64_t ignore_index,
                                    double label_smoothing) {
  check_shapes("cross_entropy", logits, targets, class_weights);
  check_targets("cross_entropy", targets, logits.size(1), ignore_index);
  const Tensor ignored = targets == ignore_index;
  const Tensor log_probs = log_softmax(masked_fill(logits, unsqueeze(ignored, 1), 0), 1);
  const Tensor at_target = nll_rows(log_probs, targets, class_weights, ignore_index);
  if (label_smoothing == 0) return at_target;
  const Tensor everywhere = masked_fill(-mean(log_probs * class_weights, 1), ignored, 0);
  return (1 - label_smoothing) * at_target + label_smoothing * everywhere;
}

Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing) {
  return apply(CrossEntropy{ignore_index, label_smoothing},
               {logits.contiguous(), targets.contiguous(), class_weights.contiguous()});
}

}  // namespace spool
