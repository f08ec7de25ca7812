#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

/// `shape` with its -1 worked out.
Dims resolve(const Dims& shape, const Tensor& x) {
  Dims sizes = shape;
  if (const int64_t* unknown = std::find(shape.begin(), shape.end(), -1); unknown != shape.end()) {
    const auto dim = static_cast<size_t>(unknown - shape.begin());
    const int64_t known = shape.with(dim, 1).product();
    require(known > 0, "reshape: the -1 in {} could be any size, because another size is 0", shape);
    sizes[dim] = x.numel() / known;
  }
  require(sizes.product() == x.numel(), "reshape: shape {} has {} elements, which do not fit {}",
          peek(x).shape, x.numel(), shape);
  return sizes;
}

size_t existing_dim(const char* op, const Tensor& x, int64_t dim) {
  require(x.dim() > 0, "{}: a 0-dim tensor has no dim {}; item() reads it", op, dim);
  return wrap_dim(op, dim, peek(x).shape);
}

/// A view of all of `x`. It is a tensor of its own, like any other view, so that `+=` writes
/// through it. One that needs a gradient would only add an entry.
Tensor whole_view(const Tensor& x) { return x.requires_grad() ? x : x.detach(); }

Dims without(const Dims& dims, size_t dim) {
  return dims.first(dim).followed_by(dims.from(dim + 1));
}

}  // namespace

Tensor reshape(const Tensor& x, const Dims& shape) {
  const Dims sizes = resolve(shape, x);
  if (sizes == peek(x).shape) return whole_view(x);
  const std::optional<raw::View> part = raw::reshaped(peek(x), sizes);
  if (part && defers(x, *part)) return defer(x, *part);
  if (!part && defers({x})) return reshape(x.clone(), sizes);
  BuiltIn op("reshape", {x});
  return op.record(part ? raw::view(x, *part) : raw::reshape(x, sizes),
                   [](const Backward& b) -> Gradients { return {reshape(b.grad(), b.shape(0))}; });
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  const Dims shape = x.shape();
  const size_t first = wrap_dim("flatten", start_dim, shape);
  const size_t end = wrap_dim("flatten", end_dim, shape) + 1;
  require(first < end, "flatten: start_dim {} comes after end_dim {} in shape {}", start_dim,
          end_dim, shape);
  return reshape(x, shape.first(first)
                        .followed_by({shape.first(end).from(first).product()})
                        .followed_by(shape.from(end)));
}

Tensor squeeze(const Tensor& x, const DimList& dims) {
  Dims dropped;
  for (int64_t dim = 0; dim < x.dim() && dims.empty(); ++dim) {
    if (x.size(dim) == 1) dropped.push_back(dim);
  }
  for (const int64_t dim : dims) {
    if (raw::axis_of(x.shape(), wrap_dim("squeeze", dim, x.shape())).size == 1)
      dropped.push_back(dim);
  }
  return dropped.empty() ? whole_view(x)
                         : reshape(x, reduced_shape("squeeze", x.shape(), dropped, {}));
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  const Dims shape = x.shape();
  const int64_t places = x.dim() + 1;
  require(dim >= -places && dim < places,
          "unsqueeze: dim {} is out of range for shape {}; expected {} to {}", dim, shape, -places,
          places - 1);
  const auto at = static_cast<size_t>(dim < 0 ? dim + places : dim);
  return reshape(x, shape.first(at).followed_by({1}).followed_by(shape.from(at)));
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  const size_t first = wrap_dim("transpose", dim0, peek(x).shape);
  const size_t second = wrap_dim("transpose", dim1, peek(x).shape);
  if (first == second) return whole_view(x);
  const raw::View part = raw::transposed(peek(x), first, second);
  if (defers(x, part)) return defer(x, part);
  BuiltIn op("transpose", {x});
  op.attribute("dims", std::array{dim0, dim1});
  return op.record(raw::view(x, part), [dim0, dim1](const Backward& b) -> Gradients {
    return {transpose(b.grad(), dim0, dim1)};
  });
}

Tensor permute(const Tensor& x, const Dims& dims) {
  const TensorImpl& from = peek(x);
  require(
      dims.size() == from.shape.size() && reduced_shape("permute", from.shape, dims, {}).empty(),
      "permute: {} is not an order of the dims of shape {}", dims, from.shape);
  Dims shape;
  Dims strides;
  Dims inverse = dims;
  for (size_t i = 0; i < dims.size(); ++i) {
    const size_t dim = wrap_dim("permute", dims[i], from.shape);
    shape.push_back(from.shape[dim]);
    strides.push_back(from.strides[dim]);
    inverse[dim] = static_cast<int64_t>(i);
  }
  const raw::View part{shape, strides};
  if (defers(x, part)) return defer(x, part);
  BuiltIn op("permute", {x});
  op.attribute("dims", dims);
  return op.record(raw::view(x, part), [inverse](const Backward& b) -> Gradients {
    return {permute(b.grad(), inverse)};
  });
}

Tensor expand(const Tensor& x, const Dims& shape) {
  const Dims& from = peek(x).shape;
  Dims sizes = shape;
  for (size_t back = 1; back <= std::min(from.size(), sizes.size()); ++back) {
    if (sizes[sizes.size() - back] == -1) sizes[sizes.size() - back] = from[from.size() - back];
  }
  require(raw::broadcasts_to(from, sizes),
          "expand: shape {} does not expand to {}: only sizes of 1 can grow", from, shape);
  if (sizes == from) return whole_view(x);
  const raw::View part = raw::expanded(peek(x), sizes);
  if (defers(x, part)) return defer(x, part);
  BuiltIn op("expand", {x});
  return op.record(raw::view(x, part), [](const Backward& b) -> Gradients { return {b.grad()}; });
}

Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t stop, int64_t step) {
  const size_t along = existing_dim("slice", x, dim);
  require(step > 0, "slice: the step must be positive, got {}; flip() reverses", step);
  const int64_t size = peek(x).shape[along];
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const int64_t first = bound(start);
  const int64_t count = bound(stop) > first ? (bound(stop) - first - 1) / step + 1 : 0;
  if (count == size) return whole_view(x);
  const raw::View part = raw::sliced(peek(x), along, first, count, step);
  if (defers(x, part)) return defer(x, part);
  BuiltIn op("slice", {x});
  op.attribute("dim", dim);
  op.attribute("start", first);
  op.attribute("stop", bound(stop));
  const auto d = static_cast<int64_t>(along);
  if (step == 1) {  // two numbers fit inside a Derivative, where three would be allocated
    return op.record(raw::view(x, part), [d, first](const Backward& b) -> Gradients {
      return {Gradient::region(b.grad(), d, first)};
    });
  }
  op.attribute("step", step);
  return op.record(raw::view(x, part), [d, first, step](const Backward& b) -> Gradients {
    return {Gradient::region(b.grad(), d, first, step)};
  });
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  const size_t along = existing_dim("select", x, dim);
  const TensorImpl& from = peek(x);
  const int64_t size = from.shape[along];
  require(index >= -size && index < size, "select: index {} is out of range for dim {} of shape {}",
          index, dim, from.shape);
  const int64_t at = index < 0 ? index + size : index;
  const raw::View part{without(from.shape, along), without(from.strides, along),
                       at * from.strides[along]};
  if (defers(x, part)) return defer(x, part);
  BuiltIn op("select", {x});
  op.attribute("dim", dim);
  op.attribute("index", index);
  return op.record(raw::view(x, part),
                   [d = static_cast<int64_t>(along), at](const Backward& b) -> Gradients {
                     return {Gradient::region(unsqueeze(b.grad(), d), d, at)};
                   });
}

}  // namespace spool
