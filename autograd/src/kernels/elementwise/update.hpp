#pragma once

#include "fused/update_rules.hpp"
#include "kernels/pointers.hpp"

// Optimizer steps, each one pass over a parameter and its state.
namespace spool::kernels {

/// `velocity` is null when there is no momentum.
void sgd_update(DType dtype, const SgdRule& rule, int64_t count, Out parameter, In gradient,
                Out velocity);

/// `largest_square` is null unless the rule is AMSGrad.
void adam_update(DType dtype, const AdamRule& rule, int64_t count, Out parameter, In gradient,
                 Out mean, Out square, Out largest_square);

/// `velocity` is null when there is no momentum, and `mean` unless the update is centered.
void rmsprop_update(DType dtype, const RmspropRule& rule, int64_t count, Out parameter, In gradient,
                    Out square, Out velocity, Out mean);

}  // namespace spool::kernels
