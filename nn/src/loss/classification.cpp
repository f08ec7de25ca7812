#include "fused/cross_entropy.hpp"
#include "loss/cells.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

Tensor class_weights(const Cells& cells, const Tensor& given) {
  const Tensor& scores = cells.input();
  return given.defined() ? given.to(scores.dtype()) : ones({scores.size(1)}, scores.dtype());
}

/// The sum of the class weights of the targets that count.
double total_weight(const Cells& cells, const Tensor& weights, int64_t ignore_index) {
  const Tensor counted = masked_select(cells.target(), cells.target() != ignore_index);
  return sum(index_select(weights.detach().to(DType::Float64), 0, counted)).item();
}

Tensor against_probabilities(const Cells& cells, const Tensor& weights, double smoothing) {
  const Tensor& logits = cells.input();
  require(is_floating(logits.dtype()), "cross_entropy: expected Float32 or Float64 logits, got {}",
          logits.dtype());
  require(weights.shape() == Dims{logits.size(1)},
          "cross_entropy: expected a weight for each of {} classes, got shape {}", logits.size(1),
          weights.shape());
  const Tensor wanted =
      (1 - smoothing) * cells.target() + smoothing / static_cast<double>(logits.size(1));
  return sum(weighted(-wanted * weights, log_softmax(logits, 1)), 1);
}

CellLosses losses(const AnyInput& logits, const AnyInput& target,
                  const CrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  require(smoothing >= 0 && smoothing <= 1,
          "cross_entropy: label_smoothing must be from 0 to 1, got {}", smoothing);
  const Cells cells("cross_entropy", Cells::Kind::ClassRow, logits, target, options.keep);
  const Tensor weights = class_weights(cells, options.weight);
  if (is_floating(cells.target().dtype())) {
    return {cells, against_probabilities(cells, weights, smoothing),
            static_cast<double>(cells.count()), options.reduction};
  }
  return {
      cells,
      cross_entropy_rows(cells.input(), cells.target(), weights, options.ignore_index, smoothing),
      total_weight(cells, weights, options.ignore_index), options.reduction};
}

CellLosses losses(const AnyInput& log_probs, const AnyInput& target, const NLLOptions& options) {
  const Cells cells("nll_loss", Cells::Kind::ClassRow, log_probs, target, options.keep);
  const Tensor weights = class_weights(cells, options.weight);
  return {cells, nll_rows(cells.input(), cells.target(), weights, options.ignore_index),
          total_weight(cells, weights, options.ignore_index), options.reduction};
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
