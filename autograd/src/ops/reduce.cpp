#include "kernels/reduce.hpp"

#include "ops/support.hpp"

namespace spool {

Tensor sum(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  if (x.dtype() == DType::Bool) return sum(x.to(DType::Int64), dims, options);
  const Dims kept = kept_shape("sum", x.shape(), dims);
  Primitive op("sum", {x});
  Tensor total = raw::sum_to(x, kept);
  if (kept == x.shape()) total = raw::clone(total);  // nothing was added up, so that was x itself
  return op.record(raw::reshape(total, reduced_shape("sum", x.shape(), dims, options)),
                   [kept](const Backward& b) -> Gradients {
                     return {expand(reshape(b.grad(), kept), b.shape(0))};
                   });
}

Tensor mean(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  require_float("mean", x);
  const int64_t results = kept_shape("mean", x.shape(), dims).product();
  return sum(x, dims, options) / (x.numel() / std::max<int64_t>(results, 1));
}

Tensor norm(const Tensor& x) {
  require_float("norm", x);
  Primitive op("norm", {x});
  const Tensor y = sqrt(raw::sum_of_squares_to(x, {}));
  op.save(x);
  op.save(y);
  return op.record(y, [](const Backward& b) -> Gradients {
    return {b.saved(0) * (b.grad() / masked_fill(b.saved(1), b.saved(1) == 0, 1))};
  });
}

Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  const kernels::Axis axis = raw::axis_of(x.shape(), wrap_dim("argmax", dim, x.shape()));
  require(axis.size > 0, "argmax: dim {} of shape {} is empty", dim, x.shape());
  Tensor positions = empty(reduced_shape("argmax", x.shape(), dim, options), DType::Int64);
  kernels::position_of_extreme(true, x.dtype(), axis, in(raw::contiguous(x)), out(positions));
  return positions;
}

Tensor argmax(const Tensor& x) { return argmax(flatten(x.detach()), 0); }

}  // namespace spool
