#include "ops/support.hpp"

namespace spool {
namespace {

size_t checked_dim(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  require(index.dim() <= 1, "{}: expected a list of indices, got shape {}", op, index.shape());
  const size_t along = wrap_dim(op, dim, x.shape());
  check_indices(op, index, x.shape()[along]);
  return along;
}

size_t checked_dim(const char* op, const Tensor& x, int64_t dim, const Tensor& index,
                   const Tensor& source) {
  const size_t along = checked_dim(op, x, dim, index);
  require(x.dtype() == source.dtype(),
          "{}: the tensor is {} but the source is {}; convert with .to()", op, x.dtype(),
          source.dtype());
  require_shape(op, "a source", source, x.shape().with(along, index.numel()));
  return along;
}

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  if (x.dim() == 0) {
    require(index.numel() == 1, "index_select: a 0-dim tensor takes one index, got shape {}",
            index.shape());
    return reshape(index_select(with_a_dim(x), dim, index), {});
  }
  const size_t along = checked_dim("index_select", x, dim, index);
  if (deferred::is_pending(x) && defers({x})) {
    return defer("index_select", {x, index}, x.shape().with(along, index.numel()), x.dtype(),
                 [dim](Arguments t) { return index_select(t[0], dim, t[1]); });
  }
  BuiltIn op("index_select", {x, index});
  op.attribute("dim", dim);
  op.save(index);
  return op.record(raw::take_rows(x, along, index), [along](const Backward& b) -> Gradients {
    return {Gradient::rows(b.grad(), static_cast<int64_t>(along), b.saved(0)), Tensor{}};
  });
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0) return reshape(index_add(with_a_dim(x), dim, index, with_a_dim(source)), {});
  const size_t along = checked_dim("index_add", x, dim, index, source);
  BuiltIn op("index_add", {x, source, index});
  op.attribute("dim", dim);
  op.save_for(1, index);
  Tensor result = raw::clone(x);
  raw::add_rows(result, along, index, source);
  return op.record(std::move(result), [dim](const Backward& b) -> Gradients {
    return {b.grad(), b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  });
}

Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0 || source.dim() == 0)
    return reshape(index_copy(with_a_dim(x), dim, index, with_a_dim(source)), x.shape());
  const size_t along = checked_dim("index_copy", x, dim, index, source);
  std::vector<bool> taken(static_cast<size_t>(x.size(dim)));
  for (const int64_t at : index.values<int64_t>()) {
    require(!taken[at], "index_copy: index {} is given twice; index_add sums repeats", at);
    taken[at] = true;
  }
  BuiltIn op("index_copy", {x, source, index});
  op.attribute("dim", dim);
  op.save(index);
  Tensor result = raw::clone(x);
  raw::put_rows(result, along, index, source);
  return op.record(std::move(result), [dim](const Backward& b) -> Gradients {
    return {b.needs(0) ? index_copy(b.grad(), dim, b.saved(0), zeros(b.shape(1), b.grad().dtype()))
                       : Tensor{},
            b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  });
}

Tensor nonzero(const Tensor& x) {
  const Tensor positions = raw::true_positions(x.to(DType::Bool));
  const Dims shape = x.shape();
  Tensor places = empty({positions.numel(), x.dim()}, DType::Int64);
  int64_t* place = out(places);
  for (int64_t rest : positions.values<int64_t>()) {
    for (size_t dim = shape.size(); dim-- > 1; rest /= shape[dim]) place[dim] = rest % shape[dim];
    if (!shape.empty()) place[0] = rest;
    place += shape.size();
  }
  return places;
}

Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step) {
  if (x.dim() == 0) return unfold(with_a_dim(x), dim, size, step)[0];
  const Dims shape = x.shape();
  const size_t along = wrap_dim("unfold", dim, shape);
  require(size >= 0 && size <= shape[along] && step > 0,
          "unfold: cannot take windows of {}, {} apart, along dim {} of shape {}", size, step, dim,
          shape);
  const int64_t count = (shape[along] - size) / step + 1;
  const Tensor index = unsqueeze(arange(count) * step, 1) + arange(size);
  const Tensor windows =
      reshape(index_select(x, dim, flatten(index)),
              {shape.first(along).product() * count, size, shape.from(along + 1).product()});
  return reshape(transpose(windows, 1, 2), shape.with(along, count).followed_by({size}));
}

Tensor flip(const Tensor& x, const DimList& dims) {
  const Dims kept = kept_shape("flip", x.shape(), dims);
  if (deferred::is_pending(x) && defers({x}))
    return defer("flip", {x}, x.shape(), x.dtype(),
                 [dims](Arguments t) { return flip(t[0], dims); });
  BuiltIn op("flip", {x});
  op.attribute("dims", dims);
  raw::View reversed{impl(x).shape, impl(x).strides};
  for (size_t d = 0; d < kept.size(); ++d) {
    if (kept[d] != 1) continue;
    reversed.offset += (reversed.shape[d] - 1) * reversed.strides[d];
    reversed.strides[d] *= -1;
  }
  return op.record(raw::clone(raw::view(x, reversed)),
                   [dims](const Backward& b) -> Gradients { return {flip(b.grad(), dims)}; });
}

Tensor one_hot(const Tensor& index, int64_t num_classes) {
  require(num_classes >= 0 || (num_classes == -1 && index.numel() > 0),
          "one_hot: cannot tell the number of classes from {} and shape {}", num_classes,
          index.shape());
  check_indices("one_hot", index, num_classes == -1 ? INT64_MAX : num_classes);
  const Tensor classes = unsqueeze(index, -1);
  const int64_t count = num_classes == -1 ? max(index).item<int64_t>() + 1 : num_classes;
  return scattered_sum(index.shape().followed_by({count}), -1, classes, ones_like(classes));
}

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx) {
  require(weight.dim() == 2, "embedding: expected a [rows, features] weight, got shape {}",
          weight.shape());
  const int64_t rows = weight.size(0);
  check_indices("embedding", ids, rows);
  if (padding_idx) {
    require(*padding_idx >= -rows && *padding_idx < rows,
            "embedding: padding_idx {} is out of range for size {}", *padding_idx, rows);
    padding_idx = (*padding_idx + rows) % rows;
  }
  BuiltIn op("embedding", {ids, weight});
  if (padding_idx) op.attribute("padding_idx", *padding_idx);
  op.save(ids);
  const Tensor vectors =
      raw::reshape(raw::take_rows(weight, 0, ids), ids.shape().followed_by({weight.size(1)}));
  return op.record(vectors, [padding_idx](const Backward& b) -> Gradients {
    const Tensor index = flatten(b.saved(0));
    Tensor gradient = reshape(b.grad(), {index.numel(), b.shape(1)[1]});
    if (padding_idx && any(index == *padding_idx))
      gradient = masked_fill(gradient, unsqueeze(index == *padding_idx, 1), 0);
    return {Tensor{}, Gradient::rows(gradient, 0, index)};
  });
}

}  // namespace spool
