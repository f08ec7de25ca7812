#include "kernels/softmax.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

size_t softmax_dim(const char* op, const Tensor& x, int64_t dim) {
  require_float(op, x);
  return wrap_dim(op, dim, x.shape());
}

Tensor normalize(const Tensor& x, size_t along, kernels::Softmax kind) {
  const kernels::Axis axis = raw::axis_of(x.shape(), along);
  if (x.numel() == 0) return raw::clone(x);
  if (axis.inner == 1) {
    Tensor y = empty(x.shape(), x.dtype());
    kernels::softmax(x.dtype(), kind, axis.outer, axis.size, in(raw::contiguous(x)), out(y));
    return y;
  }
  // Along any other dim, the lines lie side by side, and each step takes them all at once.
  const Dims kept = x.shape().with(along, 1);
  const Tensor shifted = raw::binary("softmax", Binary::Sub, x, raw::fold_to(Fold::Max, x, kept));
  Tensor y = raw::unary(Unary::Exp, shifted);
  const Tensor total = raw::sum_to(y, kept);
  if (kind == kernels::Softmax::Log) {
    raw::binary_into(Binary::Sub, shifted, raw::unary(Unary::Log, total), y);
  } else {
    raw::binary_into(Binary::Div, y, raw::clone(total), y);
  }
  return y;
}

/// The input's gradient. Along the last dim it replaces the output's, since over a vocabulary each
/// temporary is large.
Tensor softmax_slope(kernels::Softmax kind, const Backward& b, int64_t dim) {
  const Tensor y = b.saved(0);
  const kernels::Axis axis = raw::axis_of(y.shape(), wrap_dim("softmax", dim, y.shape()));
  if (axis.inner == 1 && !is_grad_enabled()) {
    Tensor gradient = take_over(b.grad()) ? b.grad() : raw::clone(b.grad());
    kernels::softmax_backward(y.dtype(), kind, axis.outer, axis.size, in(y), out(gradient));
    return gradient;
  }
  if (kind == kernels::Softmax::Log)
    return b.grad() - exp(y) * sum(b.grad(), dim, {.keepdim = true});
  return y * (b.grad() - sum(b.grad() * y, dim, {.keepdim = true}));
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) {
  const size_t along = softmax_dim("softmax", x, dim);
  if (defers({x}))
    return defer("softmax", {x}, x.shape(), x.dtype(),
                 [dim](Arguments t) { return softmax(t[0], dim); });
  BuiltIn op("softmax", {x});
  op.attribute("dim", dim);
  Tensor y = normalize(x, along, kernels::Softmax::Plain);
  op.save(y);
  return op.record(std::move(y), [dim](const Backward& b) -> Gradients {
    return {softmax_slope(kernels::Softmax::Plain, b, dim)};
  });
}

Tensor log_softmax(const Tensor& x, int64_t dim) {
  const size_t along = softmax_dim("log_softmax", x, dim);
  if (defers({x}))
    return defer("log_softmax", {x}, x.shape(), x.dtype(),
                 [dim](Arguments t) { return log_softmax(t[0], dim); });
  BuiltIn op("log_softmax", {x});
  op.attribute("dim", dim);
  Tensor y = normalize(x, along, kernels::Softmax::Log);
  op.save(y);
  return op.record(std::move(y), [dim](const Backward& b) -> Gradients {
    return {softmax_slope(kernels::Softmax::Log, b, dim)};
  });
}

}  // namespace spool
