#pragma once

#include <limits>

#include "spool/autograd/tensor.hpp"

/// @file
/// Recorded ops whose result shares its input's storage.

namespace spool {

/// One size may be -1. Copies only if the strides allow no view.
Tensor reshape(const Tensor& x, const Dims& shape);
Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1);
/// Drops those of `dims` that have size 1.
Tensor squeeze(const Tensor& x, const DimList& dims = {});
Tensor unsqueeze(const Tensor& x, int64_t dim);
Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1);
Tensor permute(const Tensor& x, const Dims& dims);
/// Repeats dims of size 1, and adds leading ones. A size of -1 is left as it is.
Tensor expand(const Tensor& x, const Dims& shape);

/// Python's `start:stop:step` along `dim`: negative bounds count from the end, and all are clamped.
Tensor slice(const Tensor& x, int64_t dim, int64_t start,
             int64_t stop = std::numeric_limits<int64_t>::max(), int64_t step = 1);
/// Position `index` along `dim`, without that dim.
Tensor select(const Tensor& x, int64_t dim, int64_t index);

}  // namespace spool
