#include "fused/cross_entropy.hpp"
#include "loss/terms.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

Tensor class_weights(const Terms& terms, const Tensor& given) {
  const Tensor& scores = terms.input();
  return given.defined() ? given.to(scores.dtype()) : ones({scores.size(1)}, scores.dtype());
}

/// The sum of the class weights of the targets that count.
double total_weight(const Terms& terms, const Tensor& weights, int64_t ignore_index) {
  const Tensor counted = masked_select(terms.target(), terms.target() != ignore_index);
  return sum(index_select(weights.detach().to(DType::Float64), 0, counted)).item();
}

double smoothing_of(const char* op, const CrossEntropyOptions& options) {
  require(options.label_smoothing >= 0 && options.label_smoothing <= 1,
          "{}: label_smoothing must be from 0 to 1, got {}", op, options.label_smoothing);
  return options.label_smoothing;
}

Tensor against_probabilities(const Terms& terms, const Tensor& weights, double smoothing) {
  const Tensor& logits = terms.input();
  require(is_floating(logits.dtype()), "cross_entropy: expected Float32 or Float64 logits, got {}",
          logits.dtype());
  require(weights.shape() == Dims{logits.size(1)},
          "cross_entropy: expected a weight for each of {} classes, got shape {}", logits.size(1),
          weights.shape());
  const Tensor wanted =
      (1 - smoothing) * terms.target() + smoothing / static_cast<double>(logits.size(1));
  return sum(weighted(-wanted * weights, log_softmax(logits, 1)), 1);
}

TermLosses losses(const AnyInput& logits, const AnyInput& target,
                  const CrossEntropyOptions& options) {
  const double smoothing = smoothing_of("cross_entropy", options);
  const Terms terms("cross_entropy", Terms::Kind::ClassRow, logits, target, options.keep);
  const Tensor weights = class_weights(terms, options.weight);
  if (is_floating(terms.target().dtype())) {
    return {terms, against_probabilities(terms, weights, smoothing),
            static_cast<double>(terms.count()), options.reduction};
  }
  return {
      terms,
      cross_entropy_rows(terms.input(), terms.target(), weights, options.ignore_index, smoothing),
      total_weight(terms, weights, options.ignore_index), options.reduction};
}

TermLosses losses(const AnyInput& log_probs, const AnyInput& target, const NLLOptions& options) {
  const Terms terms("nll_loss", Terms::Kind::ClassRow, log_probs, target, options.keep);
  const Tensor weights = class_weights(terms, options.weight);
  return {terms, nll_rows(terms.input(), terms.target(), weights, options.ignore_index),
          total_weight(terms, weights, options.ignore_index), options.reduction};
}

}  // namespace

Tensor cross_entropy(const AnyInput& logits, const AnyInput& target,
                     const CrossEntropyOptions& options) {
  return losses(logits, target, options).reduced();
}

LossParts cross_entropy_parts(const AnyInput& logits, const AnyInput& target,
                              const CrossEntropyOptions& options) {
  return losses(logits, target, options).parts();
}

Tensor linear_cross_entropy(const AnyInput& x, const Tensor& weight, const Tensor& bias,
                            const AnyInput& target, const CrossEntropyOptions& options) {
  const char* op = "linear_cross_entropy";
  require(data_of(target).dtype() == DType::Int64, "{}: class targets must be Int64, got {}", op,
          data_of(target).dtype());
  const Terms terms(op, Terms::Kind::ClassRow, x, target, options.keep);
  const Tensor& rows = terms.input();
  require(weight.dim() == 2 && weight.size(1) == rows.size(1),
          "{}: expected a [classes, {}] weight, got shape {}", op, rows.size(1), weight.shape());
  const Tensor weights = options.weight.defined() ? options.weight.to(rows.dtype())
                                                  : ones({weight.size(0)}, rows.dtype());
  const double smoothing = smoothing_of(op, options);
  const int64_t ignored = options.ignore_index;
  if (options.reduction != Reduction::None) {
    const Tensor total =
        linear_cross_entropy_sum(rows, weight, bias, terms.target(), weights, ignored, smoothing);
    return TermLosses{terms, total, total_weight(terms, weights, ignored), options.reduction}
        .reduced();
  }

  // Each row's gradient may differ, so backward must compute each block's logits again.
  const auto block_losses = [=](const Tensor& features, const Tensor& classes) {
    return cross_entropy_rows(linear(features, weight, bias), classes, weights, ignored, smoothing);
  };
  const std::vector<Tensor> classes = split(terms.target(), logit_block_rows(weight.size(0)));
  std::vector<Tensor> blocks = split(rows, logit_block_rows(weight.size(0)));
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i] = checkpoint(block_losses, blocks[i], classes[i]);
  return terms.spread(cat(blocks));
}

Tensor nll_loss(const AnyInput& log_probs, const AnyInput& target, const NLLOptions& options) {
  return losses(log_probs, target, options).reduced();
}

LossParts nll_loss_parts(const AnyInput& log_probs, const AnyInput& target,
                         const NLLOptions& options) {
  return losses(log_probs, target, options).parts();
}

}  // namespace spool::nn
