#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// The product over the last two dims; the others broadcast. A 1-dim `a` is a row and a 1-dim `b`
/// a column, and that dim is dropped from the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `x weightᵀ + bias`, from `[..., in]` to `[..., out]`. `bias` may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace spool
