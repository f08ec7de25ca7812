#pragma once

#include "spool/autograd/tensor.hpp"

// Reductions. With no dims given they reduce over all of them.
namespace spool {

/// Bool sums to Int64.
Tensor sum(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});
Tensor mean(const Tensor& x, const DimList& dims = {}, const ReduceOptions& options = {});

/// The Euclidean norm of all the elements. Its gradient at 0 is 0.
Tensor norm(const Tensor& x);

/// The Int64 position of the first largest element: along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
Tensor argmax(const Tensor& x);

}  // namespace spool
