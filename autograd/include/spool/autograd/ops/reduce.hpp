#pragma once

#include "spool/autograd/tensor.hpp"

/// @file
/// Reductions. With no dims given they reduce over all of them.

namespace spool {

/// Bool sums to Int64.
Tensor sum(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor mean(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});

struct VarOptions {
  /// The squared deviations are divided by their number, less this.
  int64_t correction = 1;
  bool keepdim = false;
};
Tensor var(const Tensor& x, const DimList& dims = {}, const VarOptions& options = {});

struct NormOptions {
  /// Positive, and may be infinite.
  double p = 2;
  bool keepdim = false;
};
/// The vector norm over `dims`. Its gradient at 0 is 0.
Tensor norm(const Tensor& x, const DimList& dims = {}, const NormOptions& options = {});

/// `log(sum(exp(x)))`, without overflow.
Tensor logsumexp(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});

/// The running sum along `dim`.
Tensor cumsum(const Tensor& x, int64_t dim);

}  // namespace spool
