#pragma once

#include "fused/update_rules.hpp"
#include "spool/autograd/tensor.hpp"

// The primitives under the optimizers. Each writes to the parameter and to its state, which is
// contiguous, shaped like the parameter, and starts as zeros.
namespace spool {

/// `velocity` is undefined if there is no momentum.
void sgd_update(const SgdRule& rule, const Tensor& parameter, const Tensor& gradient,
                const Tensor& velocity);

/// `largest_square` is undefined except for AMSGrad.
void adam_update(const AdamRule& rule, const Tensor& parameter, const Tensor& gradient,
                 const Tensor& mean, const Tensor& square, const Tensor& largest_square);

/// PyTorch's SparseAdam on these rows, each given once. It adds `eps` before the bias correction.
void sparse_adam_update(const AdamRule& rule, const Tensor& parameter, const Tensor& rows,
                        const Tensor& gradient, const Tensor& mean, const Tensor& square);

/// `velocity` is undefined if there is no momentum, and `mean` unless the update is centered.
void rmsprop_update(const RmspropRule& rule, const Tensor& parameter, const Tensor& gradient,
                    const Tensor& square, const Tensor& velocity, const Tensor& mean);

}  // namespace spool
