#pragma once

#include <optional>

#include "spool/autograd/ops/operand.hpp"

/// @file
/// Indices are Int64, from 0 up to the size of the dim.

namespace spool {

/// The positions `index` along `dim`.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
/// A copy of `x` with `source` added at the positions `index` along `dim`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
/// A copy of `x` with `source` put at the positions `index` along `dim`, which must not repeat.
Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// Along dim 0, `result[i][j] = x[index[i][j]][j]`.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// A copy of `x` in which, along dim 0, `result[index[i][j]][j] += source[i][j]`.
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// The same with `=`, from a tensor or a number. Where an index repeats, the last one wins.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& source);

/// Int64 `[count, x.dim()]`: where the elements that are not 0 are, in row-major order.
Tensor nonzero(const Tensor& x);

/// A copy of the windows of `size` along `dim`, `step` apart. They lie along a new last dim.
Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step);

/// A copy with each of `dims` reversed.
Tensor flip(const Tensor& x, const DimList& dims);

/// Int64 `[..., num_classes]`. With -1, there is one class more than the largest index.
Tensor one_hot(const Tensor& index, int64_t num_classes = -1);

struct BincountOptions {
  /// One for each index, to add up in place of 1.
  Tensor weights{};
  int64_t minlength = 0;
};
/// How often each of 0, 1, … occurs in a 1-dim `index`.
Tensor bincount(const Tensor& index, const BincountOptions& options = {});

/// A vector as the diagonal of a matrix, or a copy of a matrix's diagonal. `diagonal` moves it up.
Tensor diag(const Tensor& x, int64_t diagonal = 0);

/// `ids` of any shape to rows of `weight`: `[..., features]`. Row `padding_idx` gets no gradient.
Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx = {});

}  // namespace spool
