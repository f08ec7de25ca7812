#pragma once

#include <optional>

#include "spool/autograd/ops/operand.hpp"

// Indices are Int64, from 0 up to the size of the dim. Masks are Bool.
namespace spool {

/// The positions `index` along `dim`.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);
/// A copy of `x` with `source` added at the positions `index` along `dim`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);
/// A copy of `x` with `source` put at the positions `index` along `dim`, which must not repeat.
Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// Along dim 0, `result[i][j] = x[index[i][j]][j]`.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// `ids` of any shape to rows of `weight`: `[..., features]`. Row `padding_idx` gets no gradient.
Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx = {});

/// `a` where `condition` is true and `b` elsewhere. The side not chosen gets a gradient of 0.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// `x`, with `value` where `mask` is true.
Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value);
/// The elements of `x` where `mask` is true, in one dim. The two broadcast.
Tensor masked_select(const Tensor& x, const Tensor& mask);

}  // namespace spool
