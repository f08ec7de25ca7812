#include "ops/support.hpp"

namespace spool {
namespace {

/// Bool `[rows, columns]`: whether each element of the last two dims has a height above the main
/// diagonal that is `beyond` the given one.
Tensor triangle(const char* op, const Tensor& x, Tensor (*beyond)(const Operand&, const Operand&),
                int64_t diagonal) {
  require(x.dim() >= 2, "{}: expected at least 2 dims, got shape {}", op, x.shape());
  const int64_t rows = x.size(-2), columns = x.size(-1);
  // Each row is the one above it, moved one place to the right.
  const Tensor by_height = beyond(arange(-rows, columns), diagonal);
  return raw::clone(raw::view(by_height, {{rows, columns}, {-1, 1}, rows}));
}

}  // namespace

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  require(condition.dtype() == DType::Bool,
          "where: the condition must be Bool, got {}; compare it with 0 first", condition.dtype());
  const auto [x, y] = promote(a, b);
  if (defers({condition, x, y})) {
    const Dims shape = raw::broadcast_shape("where", condition.shape(),
                                            raw::broadcast_shape("where", x.shape(), y.shape()));
    return defer("where", {condition, x, y}, shape, x.dtype(),
                 [](Arguments t) { return where(t[0], t[1], t[2]); });
  }
  BuiltIn op("where", {condition, x, y});
  op.save(condition);
  return op.record(raw::where(condition, x, y), [](const Backward& back) -> Gradients {
    return {Tensor{}, back.needs(1) ? where(back.saved(0), back.grad(), 0) : Tensor{},
            back.needs(2) ? where(back.saved(0), 0, back.grad()) : Tensor{}};
  });
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value) {
  require(mask.dtype() == DType::Bool,
          "masked_fill: the mask must be Bool, got {}; compare it with 0 first", mask.dtype());
  return where(mask, full({}, value, x.dtype()), x);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  require(mask.dtype() == DType::Bool,
          "masked_select: the mask must be Bool, got {}; compare it with 0 first", mask.dtype());
  const Dims shape = raw::broadcast_shape("masked_select", x.shape(), mask.shape());
  return index_select(flatten(expand(x, shape)), 0, raw::true_positions(expand(mask, shape)));
}

Tensor tril(const Tensor& x, int64_t diagonal) {
  return masked_fill(x, triangle("tril", x, gt, diagonal), 0);
}

Tensor triu(const Tensor& x, int64_t diagonal) {
  return masked_fill(x, triangle("triu", x, lt, diagonal), 0);
}

}  // namespace spool
