#include "ops/support.hpp"

namespace spool {

Tensor abs(const Tensor& x) {
  if (!is_floating(x.dtype())) return x.dtype() == DType::Bool ? x.clone() : maximum(x, -x);
  Primitive op("abs", {x});
  op.save(x);
  return op.record(raw::unary(Unary::Abs, x), [](const Backward& b) -> Gradients {
    const Tensor input = b.saved(0);
    return {b.grad() * ((input > 0).to(input.dtype()) - (input < 0))};
  });
}

Tensor exp(const Tensor& x) {
  Primitive op("exp", {x});
  const Tensor y = raw::unary(Unary::Exp, as_float(x));
  op.save(y);
  return op.record(y, [](const Backward& b) -> Gradients { return {b.grad() * b.saved(0)}; });
}

Tensor log(const Tensor& x) {
  Primitive op("log", {x});
  op.save(x);
  return op.record(raw::unary(Unary::Log, as_float(x)),
                   [](const Backward& b) -> Gradients { return {b.grad() / b.saved(0)}; });
}

Tensor sqrt(const Tensor& x) {
  Primitive op("sqrt", {x});
  const Tensor y = raw::unary(Unary::Sqrt, as_float(x));
  op.save(y);
  return op.record(y, [](const Backward& b) -> Gradients { return {b.grad() / (2 * b.saved(0))}; });
}

}  // namespace spool
