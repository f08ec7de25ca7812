#include "kernels/softmax.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

Tensor normalize(const char* op, const Tensor& x, int64_t dim, kernels::Softmax kind) {
  require_float(op, x);
  const size_t along = wrap_dim(op, dim, x.shape());
  const auto swap_with_last = [&](const Tensor& t) {
    return t.dim() < 2 ? t : raw::transpose(t, along, t.dim() - 1);
  };
  const Tensor rows = raw::contiguous(swap_with_last(x));
  const Tensor y = empty(rows.shape(), rows.dtype());
  const int64_t width = rows.dim() == 0 ? 1 : rows.size(-1);
  if (width > 0) kernels::softmax(x.dtype(), kind, x.numel() / width, width, in(rows), out(y));
  return raw::contiguous(swap_with_last(y));
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) {
  Primitive op("softmax", {x});
  op.attribute("dim", dim);
  const Tensor y = normalize("softmax", x, dim, kernels::Softmax::Plain);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    return {b.saved(0) * (b.grad() - sum(b.grad() * b.saved(0), dim, {.keepdim = true}))};
  });
}

Tensor log_softmax(const Tensor& x, int64_t dim) {
  Primitive op("log_softmax", {x});
  op.attribute("dim", dim);
  const Tensor y = normalize("log_softmax", x, dim, kernels::Softmax::Log);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    return {b.grad() - exp(b.saved(0)) * sum(b.grad(), dim, {.keepdim = true})};
  });
}

}  // namespace spool
