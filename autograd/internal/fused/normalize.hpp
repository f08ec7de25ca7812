#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

struct NormalizeRule {
  /// Whether the mean is taken off first: true for LayerNorm, and false for RMSNorm.
  bool centered;
  double eps;
  bool operator==(const NormalizeRule&) const = default;
};

/// Scales each row of `[rows, features]` to a mean square of 1, then applies a `[features]` weight
/// and bias, either of which may be undefined.
Tensor normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      NormalizeRule rule);

namespace composed {
Tensor normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      NormalizeRule rule);
}

}  // namespace spool
