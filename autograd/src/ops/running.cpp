#include "kernels/along/running.hpp"

#include "fused/linear_recurrence.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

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

struct Running {
  const char* name;
  kernels::Running kind;
  int64_t dim;
  bool operator==(const Running&) const = default;

  Layout shape(Inputs x) const {
    wrap_dim(name, dim, x[0].shape());
    return like(x[0]);
  }
  Tensor compute(Forward& f) const {
    Tensor y = f.empty();
    kernels::running(kind, y.dtype(), raw::axis_of(y.shape(), wrap_dim(name, dim, y.shape())),
                     in(raw::contiguous(f[0])), out(y));
    if (kind == kernels::Running::Sum) return y;
    f.save(f[0]);
    f.save(y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    if (kind == kernels::Running::Sum) return {carried_back(b.grad(), {}, dim)};
    if (b.grad().numel() <= 1) return {b.grad()};
    const Tensor x = b.saved(0), y = b.saved(1);
    // Nothing is divided, so zeros need no care.
    if (kind == kernels::Running::Product)
      return {delayed(y, dim, 1) * carried_back(b.grad(), x, dim)};
    // Where all so far is -inf, the gradient is 0, as in logsumexp.
    const Tensor totals = masked_fill(y, y == -infinity, 0);
    const Tensor slopes = exp(delayed(y, dim, -infinity) - totals);
    return {exp(x - totals) * carried_back(b.grad(), slopes, dim)};
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dim(*this, x[0]); }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
};

Tensor as_number(const Tensor& x) { return x.to(std::max(x.dtype(), DType::Int64)); }

}  // namespace

Tensor cumsum(const Tensor& x, int64_t dim) {
  return apply(Running{"cumsum", kernels::Running::Sum, dim}, {as_number(x)});
}

Tensor cumprod(const Tensor& x, int64_t dim) {
  return apply(Running{"cumprod", kernels::Running::Product, dim}, {as_number(x)});
}

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  return apply(Running{"logcumsumexp", kernels::Running::LogSumExp, dim}, {as_float(x)});
}

}  // namespace spool
