#pragma once

#include "spool/autograd/tensor.hpp"

// The primitive under a depthwise convolution.
namespace spool {

/// `y[t] = Σ weights[k] * x[taps[t][k]]`, for `[rows, channels]` `x` and `[kernel, channels]`
/// `weights`. `taps` is Int64 `[tokens, kernel]`. A tap of `rows` reads zeros, and no other comes
/// twice in a column.
Tensor sum_of_taps(const Tensor& x, const Tensor& taps, const Tensor& weights);

namespace composed {
Tensor sum_of_taps(const Tensor& x, const Tensor& taps, const Tensor& weights);
}

}  // namespace spool
