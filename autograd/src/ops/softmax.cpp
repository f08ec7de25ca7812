#include "kernels/softmax.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

size_t softmax_dim(const char* op, const Tensor& x, int64_t dim) {
  require_float(op, x);
  return wrap_dim(op, dim, x.shape());
}

Tensor normalize(const Tensor& x, size_t along, kernels::Softmax kind) {
  const auto swap_with_last = [&](const Tensor& t) {
    return t.dim() < 2 ? t : raw::transpose(t, along, t.dim() - 1);
  };
  const Tensor rows = raw::contiguous(swap_with_last(x));
  const Tensor y = empty(rows.shape(), rows.dtype());
  const int64_t width = rows.dim() == 0 ? 1 : rows.size(-1);
  if (width > 0) kernels::softmax(x.dtype(), kind, x.numel() / width, width, in(rows), out(y));
  return raw::contiguous(swap_with_last(y));
}

Tensor log_softmax_slope(const Tensor& gradient, const Tensor& y, int64_t dim) {
  return gradient - exp(y) * sum(gradient, dim, {.keepdim = true});
}

/// Along the last dim, a few rows at a time, since over a vocabulary each temporary is large.
Tensor log_softmax_slope_in_place(const Tensor& gradient, const Tensor& y) {
  constexpr int64_t block_elements = 16'384;
  const Tensor rows = reshape(gradient, {-1, y.size(-1)});
  const Tensor log_probs = reshape(y, rows.shape());
  const int64_t block = 1 + block_elements / y.size(-1);
  for (int64_t first = 0; first < rows.size(0); first += block) {
    const Tensor part = slice(rows, 0, first, first + block);
    raw::copy(log_softmax_slope(part, slice(log_probs, 0, first, first + block), 1), part);
  }
  return gradient;
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) {
  const size_t along = softmax_dim("softmax", x, dim);
  if (defers({x}))
    return defer("softmax", {x}, x.shape(), x.dtype(),
                 [dim](Arguments t) { return softmax(t[0], dim); });
  Primitive op("softmax", {x});
  op.attribute("dim", dim);
  const Tensor y = normalize(x, along, kernels::Softmax::Plain);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    return {b.saved(0) * (b.grad() - sum(b.grad() * b.saved(0), dim, {.keepdim = true}))};
  });
}

Tensor log_softmax(const Tensor& x, int64_t dim) {
  const size_t along = softmax_dim("log_softmax", x, dim);
  if (defers({x}))
    return defer("log_softmax", {x}, x.shape(), x.dtype(),
                 [dim](Arguments t) { return log_softmax(t[0], dim); });
  Primitive op("log_softmax", {x});
  op.attribute("dim", dim);
  const Tensor y = normalize(x, along, kernels::Softmax::Log);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    const Tensor saved = b.saved(0);
    const bool last = saved.numel() > 1 && (dim == -1 || dim == saved.dim() - 1);
    if (is_grad_enabled() || !last) return {log_softmax_slope(b.grad(), saved, dim)};
    return {log_softmax_slope_in_place(take_over(b.grad()) ? b.grad() : b.grad().clone(), saved)};
  });
}

}  // namespace spool
