#pragma once

#include "spool/autograd/tensor.hpp"

// The primitive under nn::BatchNorm1d in training.
namespace spool {

struct NormalizedColumns {
  Tensor y;
  /// `[features]` constants. The variance is the biased one, in Float64 if Float32 cannot hold it.
  Tensor mean;
  Tensor variance;
};

/// Gives each column of `[rows, features]` a mean of 0 and a variance of 1, then applies a
/// `[features]` weight and bias.
NormalizedColumns batch_norm_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  double eps);

namespace composed {
NormalizedColumns batch_norm_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  double eps);
}

}  // namespace spool
