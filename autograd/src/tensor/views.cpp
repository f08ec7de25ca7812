#include <optional>

#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

/// The strides that show `x` as `shape`, if there are any. A run of x's dims that lie end to end
/// can be cut anywhere, but no new dim can span two runs.
std::optional<Dims> strides_for(const TensorImpl& x, const Dims& shape) {
  Dims strides = row_major_strides(shape);
  if (x.contiguous) return strides;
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
  return strides;
}

}  // namespace

Tensor view(const Tensor& x, const Dims& shape, const Dims& strides, int64_t offset) {
  return Tensor(make_recycled<TensorImpl>(impl(x), shape, strides, offset));
}

Tensor alias(const Tensor& x) { return view(x, impl(x).shape, impl(x).strides); }

Tensor reshape(const Tensor& x, const Dims& shape) {
  if (const auto strides = strides_for(impl(x), shape)) return view(x, shape, *strides);
  return view(clone(x), shape, row_major_strides(shape));
}

Tensor expand(const Tensor& x, const Dims& shape) {
  const TensorImpl& from = impl(x);
  const size_t added = shape.size() - from.shape.size();
  Dims strides;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const bool repeats = dim < added || from.shape[dim - added] != shape[dim];
    strides.push_back(repeats ? 0 : from.strides[dim - added]);
  }
  return view(x, shape, strides);
}

Tensor slice(const Tensor& x, size_t dim, int64_t start, int64_t count, int64_t step) {
  const TensorImpl& from = impl(x);
  const int64_t stride = from.strides[dim];
  return view(x, from.shape.with(dim, count),
              from.strides.with(dim, count > 1 ? stride * step : stride), start * stride);
}

Tensor transpose(const Tensor& x, size_t dim0, size_t dim1) {
  const auto swapped = [&](const Dims& dims) {
    return dims.with(dim0, dims[dim1]).with(dim1, dims[dim0]);
  };
  return view(x, swapped(impl(x).shape), swapped(impl(x).strides));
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
