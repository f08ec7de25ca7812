#pragma once

#include "spool/autograd/ops/operand.hpp"

/// @file
/// Choosing elements by a Bool mask, which broadcasts.

namespace spool {

/// `a` where `condition` is true and `b` elsewhere. The side not chosen gets a gradient of 0.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// `x`, with `value` where `mask` is true.
Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value);
/// The elements of `x` where `mask` is true, in one dim.
Tensor masked_select(const Tensor& x, const Tensor& mask);

/// The lower or upper triangle of the last two dims, with 0 elsewhere. `diagonal` moves its edge
/// up.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

}  // namespace spool
