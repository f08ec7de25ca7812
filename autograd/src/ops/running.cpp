#include "kernels/running.hpp"

#include "fused/linear_recurrence.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

using kernels::Running;

Tensor running(const char* op, Running kind, const Tensor& x, int64_t dim) {
  const kernels::Axis axis = raw::axis_of(x.shape(), wrap_dim(op, dim, x.shape()));
  Tensor y = empty(x.shape(), x.dtype());
  kernels::running(kind, x.dtype(), axis, in(raw::contiguous(x)), out(y));
  return y;
}

/// `x` one place later along `dim`, with `first` in front.
Tensor delayed(const Tensor& x, int64_t dim, double first) {
  return cat({full_like(slice(x, dim, 0, 1), first), slice(x, dim, 0, -1)}, dim);
}

/// The whole gradient of each running result, given the slope of each in the one before it:
/// `total[i] = gradient[i] + slopes[i + 1] total[i + 1]` along `dim`. Undefined slopes are all 1.
Tensor carried_back(const Tensor& gradient, const Tensor& slopes, int64_t dim) {
  if (!is_grad_enabled()) {
    const Dims shape = gradient.shape();
    Tensor totals = empty(shape, gradient.dtype());
    kernels::carry_back(totals.dtype(), raw::axis_of(shape, wrap_dim("cumsum", dim, shape)),
                        in(raw::contiguous(gradient)), in(raw::contiguous(slopes)), out(totals));
    return totals;
  }
  if (!slopes.defined()) return flip(cumsum(flip(gradient, dim), dim), dim);
  const auto from_the_end = [&](const Tensor& x) { return flip(transpose(x, 0, dim), 0); };
  const Tensor terms = from_the_end(gradient);
  const Tensor totals = linear_recurrence_rows(delayed(from_the_end(slopes), 0, 0), terms,
                                               zeros(terms.shape().with(0, 1), terms.dtype()),
                                               std::vector<int64_t>(terms.size(0), 1));
  return transpose(flip(totals, 0), 0, dim);
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t dim) {
  if (x.dtype() == DType::Bool) return cumsum(x.to(DType::Int64), dim);
  wrap_dim("cumsum", dim, x.shape());
  if (defers({x}))
    return defer("cumsum", {x}, x.shape(), x.dtype(),
                 [dim](Arguments t) { return cumsum(t[0], dim); });
  BuiltIn op("cumsum", {x});
  op.attribute("dim", dim);
  return op.record(running("cumsum", Running::Sum, x, dim), [dim](const Backward& b) -> Gradients {
    return {carried_back(b.grad(), {}, dim)};
  });
}

Tensor cumprod(const Tensor& x, int64_t dim) {
  if (x.dtype() == DType::Bool) return cumprod(x.to(DType::Int64), dim);
  BuiltIn op("cumprod", {x});
  op.attribute("dim", dim);
  const Tensor y = running("cumprod", Running::Product, x, dim);
  op.save(x);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    if (b.grad().numel() <= 1) return {b.grad()};
    // Nothing is divided, so zeros need no care.
    return {delayed(b.saved(1), dim, 1) * carried_back(b.grad(), b.saved(0), dim)};
  });
}

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  BuiltIn op("logcumsumexp", {x});
  op.attribute("dim", dim);
  const Tensor y = running("logcumsumexp", Running::LogSumExp, as_float(x), dim);
  op.save(x);
  op.save(y);
  return op.record(y, [dim](const Backward& b) -> Gradients {
    if (b.grad().numel() <= 1) return {b.grad()};
    // Where all so far is -inf, the gradient is 0, as in logsumexp.
    const Tensor totals = masked_fill(b.saved(1), b.saved(1) == -infinity, 0);
    const Tensor slopes = exp(delayed(b.saved(1), dim, -infinity) - totals);
    return {exp(b.saved(0) - totals) * carried_back(b.grad(), slopes, dim)};
  });
}

}  // namespace spool
