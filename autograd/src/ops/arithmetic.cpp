#include "ops/support.hpp"

namespace spool {
namespace {

/// The gradients of `maximum` or `minimum`, given where each side lost.
Gradients share_on_ties(const Backward& b, const Tensor& first_lost, const Tensor& second_lost) {
  const Tensor shared = where(b.saved(0) == b.saved(1), b.grad() / 2, b.grad());
  return {masked_fill(shared, first_lost, 0), masked_fill(shared, second_lost, 0)};
}

Tensor floored(const char* op, Binary part, const Tensor& x, const Tensor& y) {
  require(x.dtype() != DType::Bool, "{}: Bool tensors do not divide; convert with .to()", op);
  require(is_floating(y.dtype()) || x.numel() == 0 || all(y), "{}: integer division by 0", op);
  return raw::binary(op, part, x, y);
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  if (defers({x, y})) return defer("add", add, x, y);
  BuiltIn op("add", {x, y});
  return op.record(raw::binary("add", Binary::Add, x, y),
                   [](const Backward& back) -> Gradients { return {back.grad(), back.grad()}; });
}

Tensor sub(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  require(x.dtype() != DType::Bool, "sub: Bool tensors do not subtract; use ^ or ~");
  if (defers({x, y})) return defer("sub", sub, x, y);
  BuiltIn op("sub", {x, y});
  return op.record(raw::binary("sub", Binary::Sub, x, y), [](const Backward& back) -> Gradients {
    return {back.grad(), back.needs(1) ? -back.grad() : Tensor{}};
  });
}

Tensor mul(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  if (defers({x, y})) return defer("mul", mul, x, y);
  BuiltIn op("mul", {x, y});
  op.save_for(1, x);
  op.save_for(0, y);
  return op.record(raw::binary("mul", Binary::Mul, x, y), [](const Backward& back) -> Gradients {
    return {back.needs(0) ? back.grad() * back.saved(1) : Tensor{},
            back.needs(1) ? back.grad() * back.saved(0) : Tensor{}};
  });
}

Tensor div(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b, DType::Float32);
  if (defers({x, y})) return defer("div", div, x, y);
  BuiltIn op("div", {x, y});
  op.save_for(1, x);
  op.save(y);
  return op.record(raw::binary("div", Binary::Div, x, y), [](const Backward& back) -> Gradients {
    const Tensor divisor = back.saved(1);
    Tensor slope;
    if (back.needs(1)) {  // a statement for each step, so that the next reuses its cached memory
      slope = back.saved(0) / divisor;
      slope = slope / divisor;
      slope = back.grad() * slope;
      slope = -slope;
    }
    return {back.needs(0) ? back.grad() / divisor : Tensor{}, slope};
  });
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  BuiltIn op("floor_divide", {x, y});
  return op.record(floored("floor_divide", Binary::FloorDivide, x, y),
                   [](const Backward& back) { return Gradients(2, zeros_like(back.grad())); });
}

Tensor remainder(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  BuiltIn op("remainder", {x, y});
  op.save_for(1, x);
  op.save_for(1, y);
  return op.record(
      floored("remainder", Binary::Remainder, x, y), [](const Backward& back) -> Gradients {
        return {back.grad(), back.needs(1)
                                 ? -back.grad() * floor_divide(back.saved(0), back.saved(1))
                                 : Tensor{}};
      });
}

Tensor neg(const Tensor& x) {
  require(x.dtype() != DType::Bool, "neg: a Bool tensor has no negative; use ~");
  if (!is_floating(x.dtype())) return 0 - x;
  if (defers({x})) return defer("neg", neg, x);
  BuiltIn op("neg", {x});
  return op.record(raw::unary(Unary::Neg, x),
                   [](const Backward& b) -> Gradients { return {-b.grad()}; });
}

Tensor maximum(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  if (defers({x, y})) return defer("maximum", maximum, x, y);
  BuiltIn op("maximum", {x, y});
  op.save(x);
  op.save(y);
  return op.record(raw::binary("maximum", Binary::Maximum, x, y), [](const Backward& back) {
    return share_on_ties(back, back.saved(0) < back.saved(1), back.saved(1) < back.saved(0));
  });
}

Tensor minimum(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  if (defers({x, y})) return defer("minimum", minimum, x, y);
  BuiltIn op("minimum", {x, y});
  op.save(x);
  op.save(y);
  return op.record(raw::binary("minimum", Binary::Minimum, x, y), [](const Backward& back) {
    return share_on_ties(back, back.saved(0) > back.saved(1), back.saved(1) > back.saved(0));
  });
}

}  // namespace spool
