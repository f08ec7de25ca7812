#pragma once

#include "spool/autograd/tensor.hpp"

/// @file
/// Reductions. With no dims given they reduce over all of them.

namespace spool {

/// Bool sums to Int64.
Tensor sum(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor mean(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
/// Bool multiplies to Int64.
Tensor prod(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});

struct VarOptions {
  /// The squared deviations are divided by their number, less this.
  int64_t correction = 1;
  bool keepdim = false;
};
Tensor var(const Tensor& x, const DimList& dims = {}, const VarOptions& options = {});
/// PyTorch's `std`: the square root of `var`. Its gradient at 0 is 0.
Tensor stddev(const Tensor& x, const DimList& dims = {}, const VarOptions& options = {});

struct NormOptions {
  /// Positive, and may be infinite.
  double p = 2;
  bool keepdim = false;
};
/// The vector norm over `dims`, which go in braces: PyTorch reads a bare number there as `p`. Its
/// gradient at 0 is 0.
Tensor norm(const Tensor& x, const Dims& dims = {}, const NormOptions& options = {});

struct NormalizeOptions {
  double p = 2;
  int64_t dim = 1;
  double eps = 1e-12;
};
/// `x` divided by its norm along `dim`, or by `eps` if that is larger.
Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

struct CosineSimilarityOptions {
  int64_t dim = 1;
  /// The least that either norm counts as.
  double eps = 1e-8;
};
/// The cosine of the angle between `a` and `b` along `dim`, after they broadcast.
Tensor cosine_similarity(const Tensor& a, const Tensor& b,
                         const CosineSimilarityOptions& options = {});

/// `log(sum(exp(x)))`, without overflow.
Tensor logsumexp(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});

/// The running sum, product or `logsumexp` along `dim`.
Tensor cumsum(const Tensor& x, int64_t dim);
Tensor cumprod(const Tensor& x, int64_t dim);
Tensor logcumsumexp(const Tensor& x, int64_t dim);

}  // namespace spool
