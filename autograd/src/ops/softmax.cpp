#include "kernels/along/softmax.hpp"

#include "ops/segments.hpp"

namespace spool {
namespace {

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
  const Tensor shifted = raw::binary("softmax", Function::sub, x, raw::fold_to(Fold::Max, x, kept));
  Tensor y = raw::unary(Function::exp, shifted);
  const Tensor total = raw::sum_to(y, kept);
  if (kind == kernels::Softmax::Log) {
    raw::binary_into(Function::sub, shifted, raw::unary(Function::log, total), y);
  } else {
    raw::binary_into(Function::div, y, raw::clone(total), y);
  }
  return y;
}

struct Softmax {
  const char* name;
  kernels::Softmax kind;
  int64_t dim;
  bool operator==(const Softmax&) const = default;

  Layout shape(Inputs x) const {
    require_float(name, x[0]);
    wrap_dim(name, dim, x[0].shape());
    return like(x[0]);
  }
  Tensor compute(Forward& f) const {
    Tensor y = normalize(f[0], wrap_dim(name, dim, f[0].shape()), kind);
    f.save(y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    const Tensor y = b.saved(0);
    const kernels::Axis axis = raw::axis_of(y.shape(), wrap_dim(name, dim, y.shape()));
    if (axis.inner == 1 && !is_grad_enabled()) {
      // It replaces the output's gradient, since over a vocabulary each temporary is large.
      Tensor gradient = take_over(b.grad()) ? b.grad() : raw::clone(b.grad());
      kernels::softmax_backward(y.dtype(), kind, axis.outer, axis.size, in(y), out(gradient));
      return {gradient};
    }
    if (kind == kernels::Softmax::Log)
      return {b.grad() - exp(y) * sum(b.grad(), dim, {.keepdim = true})};
    return {y * (b.grad() - sum(b.grad() * y, dim, {.keepdim = true}))};
  }
  std::optional<Joining> batching(Inputs x) const {
    const auto run = kind == kernels::Softmax::Log
                         ? +[](const Tensor& t) { return log_softmax(t, 1); }
                         : +[](const Tensor& t) { return softmax(t, 1); };
    return AlongSegments{name, run, -infinity, true}.added_to(rows_before_dim(*this, x[0]), x[0],
                                                              dim);
  }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
  std::string formula(size_t /*input*/) const {
    return kind == kernels::Softmax::Log ? "{g} − exp {y} × Σ {g}" : "{y} × ({g} − Σ {g} × {y})";
  }
};

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) {
  return apply(Softmax{"softmax", kernels::Softmax::Plain, dim}, {x});
}

Tensor log_softmax(const Tensor& x, int64_t dim) {
  return apply(Softmax{"log_softmax", kernels::Softmax::Log, dim}, {x});
}

}  // namespace spool
