#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// The loss of each row of `[rows, classes]` logits against its class in `[rows]` targets, under
/// `[classes]` weights. A row whose target is `ignore_index` is never read, and gives 0.
/// `nn::cross_entropy` is the form for training scripts.
Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing);

/// The sum of those losses for the logits `linear(x, weight, bias)`, of which it holds only
/// `logit_block_rows` at a time.
Tensor linear_cross_entropy_sum(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                const Tensor& targets, const Tensor& class_weights,
                                int64_t ignore_index, double label_smoothing);
int64_t logit_block_rows(int64_t classes);

/// `cross_entropy_rows` from log-probabilities, without smoothing.
Tensor nll_rows(const Tensor& log_probs, const Tensor& targets, const Tensor& class_weights,
                int64_t ignore_index);

/// Twins of the fused primitives, built from simple ones. They define what the fused ones compute.
namespace composed {
Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing);
}

}  // namespace spool
