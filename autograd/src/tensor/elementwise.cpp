#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

kernels::Strided<kernels::In> source_for(const Dims& shape, const Tensor& x) {
  return {in(x), impl(x).shape == shape ? impl(x).strides : expanded(impl(x), shape).strides};
}

kernels::Strided<kernels::Out> target_of(const Tensor& x) { return {out(x), impl(x).strides}; }

int64_t width_of(const TensorImpl& y) { return y.shape.empty() ? 1 : y.shape.back(); }

/// Below this many elements, planning a better way through them costs more than it saves.
constexpr int64_t few_elements = 256;

/// `x` broadcast to `shape`, if the vector kernels can read it so, and read it well.
std::optional<kernels::Run> rows_for(const Dims& shape, const TensorImpl& x) {
  if (!is_floating(x.dtype) || x.numel == 0) return std::nullopt;
  std::optional<kernels::Run> rows = as_rows(x.shape, x.strides, shape);
  if (!rows) return rows;
  const int64_t width = shape.empty() ? 1 : shape.back();
  const bool is_one_run = rows->stride == (rows->repeated ? 0 : width);
  if (width < kernels::narrow_row && !is_one_run && shape.product() > few_elements)
    return std::nullopt;
  rows->data = {x.data};
  return rows;
}

kernels::Destination destination(const TensorImpl& y, int64_t stride) {
  return {{y.data}, y.shape.size() < 2 ? 1 : y.numel / width_of(y), width_of(y), stride};
}

}  // namespace

std::optional<kernels::Run> as_rows(const Dims& shape, const Dims& strides, const Dims& to) {
  if (to.empty()) return kernels::Run{{}, false, 1};
  const size_t added = to.size() - shape.size();
  const auto step = [&](size_t dim) {
    return dim < added || shape[dim - added] == 1 ? 0 : strides[dim - added];
  };
  const int64_t width = to.back();
  const int64_t along = step(to.size() - 1);
  if (along > 1 || along < 0) return std::nullopt;
  int64_t stride = width;
  int64_t rows = 1;
  for (size_t dim = to.size() - 1; dim-- > 0; rows *= to[dim]) {
    if (to[dim] == 1) continue;
    if (rows == 1) stride = step(dim);
    if (step(dim) != stride * rows) return std::nullopt;
  }
  return kernels::Run{{}, along == 0 && (width > 1 || stride == 0), stride};
}

void copy(const Tensor& source, const Tensor& target) {
  const TensorImpl& to = impl(target);
  const auto from = rows_for(to.shape, impl(source));
  const auto rows = rows_for(to.shape, to);
  if (from && rows && source.dtype() == to.dtype)
    return kernels::unary(Function::clone, to.dtype, *from, destination(to, rows->stride));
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

kernels::Run rows_of(const Tensor& x, const Dims& shape, Tensor& copy) {
  const TensorImpl& t = impl(x);
  if (t.contiguous && t.shape == shape) return {{t.data}, false, width_of(t)};
  std::optional<kernels::Run> rows = rows_for(shape, t);
  return rows ? *rows : rows_of(copy = clone(expand(x, shape)), shape, copy);
}

Tensor unary(const Mapping& f, const Tensor& x) {
  const TensorImpl& from = impl(x);
  const auto rows = from.contiguous && from.numel > 0
                        ? kernels::Run{{from.data}, false, width_of(from)}
                        : rows_for(from.shape, from);
  if (from.numel > 0 && !rows) return unary(f, clone(x));
  Tensor y = empty(from.shape, from.dtype);
  if (rows) kernels::unary(f, from.dtype, *rows, destination(impl(y), width_of(from)));
  return y;
}

Tensor share(const Mapping& f, size_t input, const std::array<const Tensor*, 4>& x) {
  const TensorImpl& g = impl(*x[3]);
  Tensor result = g.contiguous ? empty_like_dense(g) : empty(g.shape, g.dtype);
  const TensorImpl& t = impl(result);
  if (t.numel == 0) return result;
  kernels::Operands operands;
  bool is_flat = true;
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i] == nullptr) continue;
    const TensorImpl& operand = impl(*x[i]);
    is_flat = is_flat && operand.contiguous && operand.numel == t.numel;
    operands[i].data = {operand.data};
  }
  if (is_flat) {
    kernels::share(f, input, t.dtype, operands, {{t.data}, 1, t.numel, 0}, false);
    return result;
  }
  std::array<Tensor, 4> copies;
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i] != nullptr) operands[i] = rows_of(*x[i], t.shape, copies[i]);
  }
  kernels::share(f, input, t.dtype, operands, destination(t, width_of(t)), false);
  return result;
}

void binary_into(Function op, const Tensor& a, const Tensor& b, const Tensor& result) {
  const TensorImpl& y = impl(result);
  const auto is_flat = [&](const TensorImpl& x) { return x.contiguous && x.numel == y.numel; };
  if (is_floating(y.dtype) && y.contiguous && is_flat(impl(a)) && is_flat(impl(b)))
    return kernels::binary(op, y.dtype, {in(a)}, {in(b)}, out(result), y.numel);
  const auto left = rows_for(y.shape, impl(a));
  const auto right = rows_for(y.shape, impl(b));
  if (const auto rows = rows_for(y.shape, y); rows && left && right)
    return kernels::binary(op, y.dtype, *left, *right, destination(y, rows->stride));
  const auto is_transposed = [](const TensorImpl& x) {
    return x.numel > few_elements && kernels::is_transposed(x.shape, x.strides);
  };
  if (y.contiguous && is_transposed(impl(a))) return binary_into(op, clone(a), b, result);
  if (y.contiguous && is_transposed(impl(b))) return binary_into(op, a, clone(b), result);
  kernels::binary(op, y.shape, y.dtype, source_for(y.shape, a), source_for(y.shape, b),
                  target_of(result));
}

Tensor binary(const char* name, Function op, const Tensor& a, const Tensor& b) {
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
