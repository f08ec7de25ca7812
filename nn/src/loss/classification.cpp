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
  const double smoothing = options.label_smoothing;
  require(smoothing >= 0 && smoothing <= 1,
          "cross_entropy: label_smoothing must be from 0 to 1, got {}", smoothing);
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

Tensor nll_loss(const AnyInput& log_probs, const AnyInput& target, const NLLOptions& options) {
  return losses(log_probs, target, options).reduced();
}

LossParts nll_loss_parts(const AnyInput& log_probs, const AnyInput& target,
                         const NLLOptions& options) {
  return losses(log_probs, target, options).parts();
}

}  // namespace spool::nn
