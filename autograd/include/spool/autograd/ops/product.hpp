#pragma once

#include <string_view>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

/// The product over the last two dims; the others broadcast. A 1-dim `a` is a row and a 1-dim `b`
/// a column, and that dim is dropped from the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `matmul`, for `[batch, n, k]` and `[batch, k, m]` only.
Tensor bmm(const Tensor& a, const Tensor& b);

/// `x weightᵀ + bias`, from `[..., in]` to `[..., out]`. `bias` may be undefined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// A sum of products in Einstein's notation, such as `einsum("bqd,bkd->bqk", {q, k})`. Operands
/// multiply from left to right. `...` and sizes of 1 broadcast, and a letter repeated in one
/// operand takes a diagonal. Without `->`, the result has the letters that appear once, in ASCII
/// order.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);
inline Tensor einsum(std::string_view equation, std::initializer_list<detail::Borrowed> operands) {
  return einsum(equation, std::vector<Tensor>(operands.begin(), operands.end()));
}

}  // namespace spool
