// An output layer and its loss, a block of rows at a time. The loss is one number, so its gradients
// are known up to a factor, and are worked out while each block's logits are at hand.
#include "fused/cross_entropy.hpp"
#include "fused/frozen.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

/// Calls do not join, since the gradients of each are summed into one weight before backward.
struct LinearCrossEntropy {
  static constexpr auto name = "linear_cross_entropy";
  int64_t ignore_index;
  double label_smoothing;
  /// The weight, if that is frozen and so cannot be an input.
  std::shared_ptr<const Tensor> frozen;
  bool operator==(const LinearCrossEntropy&) const = default;

  Tensor total_of(const Tensor& logits, const Tensor& classes, const Tensor& weights) const {
    return sum(cross_entropy_rows(logits, classes, weights, ignore_index, label_smoothing));
  }
  Layout shape(Inputs x) const { return {{}, x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    const Tensor &x = f[0], &weight = frozen ? *frozen : f[1], &bias = f[2], &targets = f[3],
                 &class_weights = f[4];
    for (const Tensor& input : f.inputs()) f.save(input);
    const auto gradient_for = [&](const Tensor& input) {
      return f.recording() && input.defined() && input.requires_grad() ? zeros_like(input)
                                                                       : Tensor{};
    };
    const Tensor x_gradient = gradient_for(x), weight_gradient = gradient_for(weight),
                 bias_gradient = gradient_for(bias);

    Tensor total = zeros({}, x.dtype());
    const int64_t block = logit_block_rows(weight.size(0));
    for (int64_t first = 0; first == 0 || first < x.size(0); first += block) {
      const auto rows_of = [&](const Tensor& all) { return slice(all, 0, first, first + block); };
      const Tensor logits = linear(rows_of(x), weight, bias);
      const Tensor loss = [&] {
        const GradMode mode(f.recording());
        return total_of(logits.requires_grad_(), rows_of(targets), class_weights.detach());
      }();
      total = total + loss;
      if (!f.recording()) continue;
      const Tensor slopes = grad(loss, logits)[0];
      if (x_gradient.defined()) raw::copy(matmul(slopes, weight), rows_of(x_gradient));
      if (weight_gradient.defined())
        raw::matmul_into(slopes.t(), rows_of(x), weight_gradient, true);
      if (bias_gradient.defined()) bias_gradient.add_(sum(slopes, 0));
    }
    for (const Tensor& gradient : {x_gradient, weight_gradient, bias_gradient}) f.save(gradient);

    return total;
  }
  Gradients derivative(const Backward& b) const {
    if (is_grad_enabled() || b.needs(4)) {
      return b.through([&](const std::vector<Tensor>& t) {
        return std::vector{total_of(linear(t[0], frozen ? *frozen : t[1], t[2]), t[3], t[4])};
      });
    }
    Gradients gradients(b.inputs());
    for (size_t i = 0; i < 3; ++i) {
      if (b.needs(i)) gradients[i] = b.saved(b.inputs() + i) * b.grad();
    }
    return gradients;
  }
};

}  // namespace

int64_t logit_block_rows(int64_t classes) {
  // Fewer rows would make the products slow.
  return std::max<int64_t>(128, (int64_t{1} << 21) / std::max<int64_t>(classes, 1));
}

Tensor linear_cross_entropy_sum(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                const Tensor& targets, const Tensor& class_weights,
                                int64_t ignore_index, double label_smoothing) {
  const auto frozen = is_frozen_matrix(weight) ? std::make_shared<const Tensor>(weight) : nullptr;
  const LinearCrossEntropy op{ignore_index, label_smoothing, frozen};
  if (has_addend(weight)) return op.total_of(linear(x, weight, bias), targets, class_weights);
  return apply(op, {x, frozen ? Tensor{} : weight, bias, targets, class_weights});
}

}  // namespace spool
