#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

kernels::Strided<kernels::In> source_for(const Dims& shape, const Tensor& x) {
  return {in(x), impl(x).shape == shape ? impl(x).strides : impl(expand(x, shape)).strides};
}

kernels::Strided<kernels::Out> target_of(const Tensor& x) { return {out(x), impl(x).strides}; }

}  // namespace

void copy(const Tensor& source, const Tensor& target) {
  const TensorImpl& to = impl(target);
  kernels::copy(to.shape, source.dtype(), source_for(to.shape, source), to.dtype,
                target_of(target));
}

Tensor convert(const Tensor& x, DType dtype) {
  Tensor result = empty(impl(x).shape, dtype);
  copy(x, result);
  return result;
}

Tensor clone(const Tensor& x) { return convert(x, x.dtype()); }

Tensor contiguous(const Tensor& x) { return !x.defined() || impl(x).contiguous ? x : clone(x); }

Tensor unary(Unary op, const Tensor& x) {
  const TensorImpl& from = impl(x);
  Tensor y = from.contiguous ? empty(from.shape, from.dtype) : clone(x);
  kernels::unary(op, from.dtype, in(from.contiguous ? x : y), out(y), from.numel);
  return y;
}

void binary_into(Binary op, const Tensor& a, const Tensor& b, const Tensor& result) {
  const TensorImpl& y = impl(result);
  const auto is_run = [&](const TensorImpl& x) {
    return x.numel == 1 || (x.contiguous && x.numel == y.numel);
  };
  if (is_floating(y.dtype) && y.contiguous && is_run(impl(a)) && is_run(impl(b))) {
    kernels::binary(op, y.dtype, {in(a), impl(a).numel == 1}, {in(b), impl(b).numel == 1},
                    out(result), y.numel);
  } else {
    kernels::binary(op, y.shape, y.dtype, source_for(y.shape, a), source_for(y.shape, b),
                    target_of(result));
  }
}

Tensor binary(const char* name, Binary op, const Tensor& a, const Tensor& b) {
  const Dims& shape = impl(a).shape;
  Tensor result = shape == impl(b).shape
                      ? empty(shape, impl(a).dtype)
                      : empty(broadcast_shape(name, shape, impl(b).shape), impl(a).dtype);
  binary_into(op, a, b, result);
  return result;
}

Tensor compare(const char* name, Comparison op, const Tensor& a, const Tensor& b) {
  const Dims shape = broadcast_shape(name, impl(a).shape, impl(b).shape);
  Tensor result = empty(shape, DType::Bool);
  kernels::compare(op, shape, a.dtype(), source_for(shape, a), source_for(shape, b),
                   target_of(result));
  return result;
}

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  const Dims shape =
      broadcast_shape("where", condition.shape(), broadcast_shape("where", a.shape(), b.shape()));
  Tensor result = empty(shape, a.dtype());
  kernels::choose(shape, a.dtype(), source_for(shape, condition), source_for(shape, a),
                  source_for(shape, b), target_of(result));
  return result;
}

}  // namespace spool::raw
