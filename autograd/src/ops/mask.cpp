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

struct Where {
  static constexpr auto name = "where";

  Layout shape(Inputs x) const {
    const Dims sides = raw::broadcast_shape(name, x[1].shape(), x[2].shape());
    return {raw::broadcast_shape(name, x[0].shape(), sides), x[1].dtype()};
  }
  Tensor compute(Forward& f) const {
    f.save(f[0]);
    return raw::where(f[0], f[1], f[2]);
  }
  Gradients derivative(const Backward& b) const {
    return {Tensor{}, b.needs(1) ? where(b.saved(0), b.grad(), 0) : Tensor{},
            b.needs(2) ? where(b.saved(0), 0, b.grad()) : Tensor{}};
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.way = Joining::Way::Broadcast, .uneven = *this};
  }
  std::string formula(size_t /*input*/) const {
    return "Each element of the gradient goes to the side that was chosen.";
  }
};

}  // namespace

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  require(condition.dtype() == DType::Bool,
          "where: the condition must be Bool, got {}; compare it with 0 first", condition.dtype());
  const auto [x, y] = promote(a, b);
  return apply(Where{}, {condition, x, y});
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
