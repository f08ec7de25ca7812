#include <optional>

#include "tensor/raw.hpp"

namespace spool::raw {

// A run of x's dims that lie end to end can be cut anywhere, but no new dim can span two runs.
std::optional<View> reshaped(const TensorImpl& x, const Dims& shape) {
  Dims strides = row_major_strides(shape);
  if (x.contiguous) return View{shape, strides};
  size_t next = shape.size();
  for (size_t dim = x.shape.size(); dim > 0;) {
    if (x.shape[--dim] == 1) continue;
    const int64_t step = x.strides[dim];
    int64_t run = x.shape[dim];
    while (dim > 0 && (x.shape[dim - 1] == 1 || x.strides[dim - 1] == step * run))
      run *= x.shape[--dim];
    int64_t covered = 1;
    while (covered < run) {
      strides[--next] = step * covered;
      covered *= shape[next];
    }
    if (covered != run) return std::nullopt;
  }
  return View{shape, strides};
}

View expanded(const TensorImpl& x, const Dims& shape) {
  const size_t added = shape.size() - x.shape.size();
  View part{shape, shape};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const bool repeats = dim < added || x.shape[dim - added] != shape[dim];
    part.strides[dim] = repeats ? 0 : x.strides[dim - added];
  }
  return part;
}

View sliced(const TensorImpl& x, size_t dim, int64_t start, int64_t count, int64_t step) {
  View part{x.shape, x.strides, start * x.strides[dim]};
  part.shape[dim] = count;
  if (count > 1) part.strides[dim] *= step;
  return part;
}

View transposed(const TensorImpl& x, size_t dim0, size_t dim1) {
  View part{x.shape, x.strides};
  std::swap(part.shape[dim0], part.shape[dim1]);
  std::swap(part.strides[dim0], part.strides[dim1]);
  return part;
}

Tensor view(const Tensor& x, const View& part) {
  return Tensor(make_recycled<TensorImpl>(impl(x), part.shape, part.strides, part.offset));
}

Tensor alias(const Tensor& x) {
  const TensorImpl& t = impl(x);
  return Tensor(make_recycled<TensorImpl>(t, t.shape, t.strides, 0));
}

Tensor reshape(const Tensor& x, const Dims& shape) {
  if (const auto part = reshaped(impl(x), shape)) return view(x, *part);
  return view(clone(x), {shape, row_major_strides(shape)});
}

Tensor expand(const Tensor& x, const Dims& shape) { return view(x, expanded(impl(x), shape)); }

Tensor slice(const Tensor& x, size_t dim, int64_t start, int64_t count, int64_t step) {
  return view(x, sliced(impl(x), dim, start, count, step));
}

Tensor transpose(const Tensor& x, size_t dim0, size_t dim1) {
  return view(x, transposed(impl(x), dim0, dim1));
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  if (from.size() > to.size()) return false;
  for (size_t dim = 0; dim < from.size(); ++dim) {
    if (from[dim] != 1 && from[dim] != to[dim + to.size() - from.size()]) return false;
  }
  return true;
}

Dims broadcast_shape(const char* op, const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (size_t dim = 0; dim < shorter.size(); ++dim) {
    int64_t& size = shape[dim + shape.size() - shorter.size()];
    require(
        size == shorter[dim] || size == 1 || shorter[dim] == 1,
        "{}: shapes {} and {} do not broadcast: from the last dim back, sizes must be equal or 1",
        op, a, b);
    if (size == 1) size = shorter[dim];
  }
  return shape;
}

kernels::Axis axis_of(const Dims& shape, size_t dim) {
  if (shape.empty()) return {1, 1, 1};
  return {shape.first(dim).product(), shape[dim], shape.from(dim + 1).product()};
}

}  // namespace spool::raw
