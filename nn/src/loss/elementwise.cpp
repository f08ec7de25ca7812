#include "loss/terms.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

template <class Options, class F>
TermLosses each_element(const char* op, const AnyInput& input, const AnyInput& target,
                        const Options& options, const F& loss) {
  const Terms terms(op, Terms::Kind::Element, input, target, options.keep);
  const Tensor& x = terms.input();
  require(is_floating(x.dtype()), "{}: the input must be Float32 or Float64, got {}", op,
          x.dtype());
  const Tensor y = terms.target().to(std::max(x.dtype(), terms.target().dtype()));
  return {terms, loss(x, y, terms), static_cast<double>(terms.count()), options.reduction};
}

TermLosses squared(const AnyInput& input, const AnyInput& target, const LossOptions& options) {
  return each_element(
      "mse_loss", input, target, options,
      [](const Tensor& x, const Tensor& y, const Terms& /*terms*/) { return pow(x - y, 2); });
}

TermLosses absolute(const AnyInput& input, const AnyInput& target, const LossOptions& options) {
  return each_element(
      "l1_loss", input, target, options,
      [](const Tensor& x, const Tensor& y, const Terms& /*terms*/) { return abs(x - y); });
}

TermLosses huber(const AnyInput& input, const AnyInput& target, const HuberOptions& options) {
  require(options.delta > 0, "huber_loss: delta must be positive, got {}", options.delta);
  return each_element("huber_loss", input, target, options,
                      [&](const Tensor& x, const Tensor& y, const Terms& /*terms*/) {
                        const Tensor error = x - y;
                        const Tensor near = clamp(error, -options.delta, options.delta);
                        return near * (error - near / 2);
                      });
}

TermLosses binary(const AnyInput& logits, const AnyInput& target,
                  const BCEWithLogitsOptions& options) {
  return each_element(
      "binary_cross_entropy_with_logits", logits, target, options,
      [&](const Tensor& x, const Tensor& y, const Terms& terms) {
        constexpr SoftplusOptions exact{.threshold = 40};  // from there on it is x in Float64 too
        const Tensor positive =
            options.pos_weight.defined() ? y * terms.weights(options.pos_weight) : y;
        const Tensor loss =
            weighted(positive, softplus(-x, exact)) + weighted(1 - y, softplus(x, exact));
        return options.weight.defined() ? weighted(terms.weights(options.weight), loss) : loss;
      });
}

TermLosses divergence(const AnyInput& log_probs, const AnyInput& target,
                      const KLDivOptions& options) {
  return each_element("kl_div", log_probs, target, options,
                      [&](const Tensor& x, const Tensor& y, const Terms& /*terms*/) {
                        const Tensor p = options.log_target ? exp(y) : y;
                        return weighted(p,
                                        options.log_target ? y : log(masked_fill(y, y == 0, 1))) -
                               weighted(p, x);
                      });
}

}  // namespace

Tensor mse_loss(const AnyInput& input, const AnyInput& target, const LossOptions& options) {
  return squared(input, target, options).reduced();
}
LossParts mse_loss_parts(const AnyInput& input, const AnyInput& target,
                         const LossOptions& options) {
  return squared(input, target, options).parts();
}

Tensor l1_loss(const AnyInput& input, const AnyInput& target, const LossOptions& options) {
  return absolute(input, target, options).reduced();
}
LossParts l1_loss_parts(const AnyInput& input, const AnyInput& target, const LossOptions& options) {
  return absolute(input, target, options).parts();
}

Tensor huber_loss(const AnyInput& input, const AnyInput& target, const HuberOptions& options) {
  return huber(input, target, options).reduced();
}
LossParts huber_loss_parts(const AnyInput& input, const AnyInput& target,
                           const HuberOptions& options) {
  return huber(input, target, options).parts();
}

Tensor binary_cross_entropy_with_logits(const AnyInput& logits, const AnyInput& target,
                                        const BCEWithLogitsOptions& options) {
  return binary(logits, target, options).reduced();
}
LossParts binary_cross_entropy_with_logits_parts(const AnyInput& logits, const AnyInput& target,
                                                 const BCEWithLogitsOptions& options) {
  return binary(logits, target, options).parts();
}

Tensor kl_div(const AnyInput& log_probs, const AnyInput& target, const KLDivOptions& options) {
  return divergence(log_probs, target, options).reduced();
}
LossParts kl_div_parts(const AnyInput& log_probs, const AnyInput& target,
                       const KLDivOptions& options) {
  return divergence(log_probs, target, options).parts();
}

}  // namespace spool::nn
