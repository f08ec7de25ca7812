#include "ops/elementwise.hpp"

namespace spool {
namespace {

Tensor promoted(Function function, const Operand& a, const Operand& b,
                DType at_least = DType::Bool) {
  const auto [x, y] = promote(a, b, at_least);
  return elementwise(function, {x, y});
}

Tensor floored(const char* op, Function part, const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  require(x.dtype() != DType::Bool, "{}: Bool tensors do not divide; convert with .to()", op);
  require(is_floating(y.dtype()) || x.numel() == 0 || all(y), "{}: integer division by 0", op);
  return elementwise(part, {x, y});
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return promoted(Function::add, a, b); }
Tensor mul(const Operand& a, const Operand& b) { return promoted(Function::mul, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return promoted(Function::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return promoted(Function::minimum, a, b); }

Tensor sub(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b);
  require(x.dtype() != DType::Bool, "sub: Bool tensors do not subtract; use ^ or ~");
  return elementwise(Function::sub, {x, y});
}

Tensor div(const Operand& a, const Operand& b) {
  return promoted(Function::div, a, b, DType::Float32);
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  return promoted(Function::logaddexp, a, b, DType::Float32);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return floored("floor_divide", Function::floor_divide, a, b);
}

Tensor remainder(const Operand& a, const Operand& b) {
  return floored("remainder", Function::remainder, a, b);
}

Tensor neg(const Tensor& x) {
  require(x.dtype() != DType::Bool, "neg: a Bool tensor has no negative; use ~");
  return is_floating(x.dtype()) ? elementwise(Function::neg, {x}) : 0 - x;
}

}  // namespace spool
