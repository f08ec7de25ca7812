#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// The loss of each row of `[rows, classes]` logits against its class in `[rows]` targets, under
/// `[classes]` weights. A row whose target is `ignore_index` is never read, and gives 0.
/// `nn::cross_entropy` is the form for training scripts.
Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing);

/// The same from log-probabilities, without smoothing.
Tensor nll_rows(const Tensor& log_probs, const Tensor& targets, const Tensor& class_weights,
                int64_t ignore_index);

/// Twins of the fused primitives, built from simple ones. They define what the fused ones compute.
namespace composed {
Tensor cross_entropy_rows(const Tensor& logits, const Tensor& targets, const Tensor& class_weights,
                          int64_t ignore_index, double label_smoothing);
}

}  // namespace spool
