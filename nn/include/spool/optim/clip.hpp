#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool::optim {

struct ClipOptions {
  /// Throws if the norm is NaN or infinite, before any gradient changes.
  bool error_if_nonfinite = false;
};

/// Scales the gradients so that their joint Euclidean norm is at most `max_norm`. Returns the norm
/// that they had. If that is not finite, neither are they, and `step()` refuses them.
double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       const ClipOptions& options = {});

/// Clamps each element of the gradients to within `clip_value` of 0.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace spool::optim

namespace spool::nn {
using optim::clip_grad_norm_, optim::clip_grad_value_;  // where PyTorch keeps them
}
