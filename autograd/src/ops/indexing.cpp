#include "ops/support.hpp"

namespace spool {
namespace {

void check_indices(const char* op, const Tensor& index, int64_t size) {
  require(index.dtype() == DType::Int64, "{}: indices must be Int64, got {}", op, index.dtype());
  for (const int64_t at : index.values<int64_t>()) {
    require(at >= 0 && at < size, "{}: index {} is out of range for size {}", op, at, size);
  }
}

size_t checked_dim(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  require(x.dim() > 0 && index.dim() <= 1,
          "{}: expected a tensor with dims and a list of indices, got shapes {} and {}", op,
          x.shape(), index.shape());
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

/// For each element of `index`, the position in flattened `x` that it names.
Tensor flat_positions(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  const Dims shape = x.shape();
  const size_t along = wrap_dim(op, dim, shape);
  require(index.dim() == x.dim(),
          "{}: the index must have as many dims as the tensor, got shapes {} and {}", op,
          index.shape(), shape);
  check_indices(op, index, raw::axis_of(shape, along).size);
  const Dims strides = row_major_strides(shape);
  Tensor positions = shape.empty() ? index : index * strides[along];
  for (size_t d = 0; d < shape.size(); ++d) {
    if (d == along) continue;
    const int64_t size = index.shape()[d];
    require(size <= shape[d], "{}: an index of shape {} is larger than shape {} in dim {}", op,
            index.shape(), shape, d);
    positions =
        positions + reshape(arange(size) * strides[d], kept_shape(op, shape, {}).with(d, size));
  }
  return flatten(positions);
}

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  const size_t along = checked_dim("index_select", x, dim, index);
  Primitive op("index_select", {x});
  op.save(index);
  return op.record(raw::take_rows(x, along, index), [along](const Backward& b) -> Gradients {
    return {Gradient::rows(b.grad(), static_cast<int64_t>(along), b.saved(0))};
  });
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const size_t along = checked_dim("index_add", x, dim, index, source);
  Primitive op("index_add", {x, source});
  op.save_for(1, index);
  Tensor result = raw::clone(x);
  raw::add_rows(result, along, index, source);
  return op.record(std::move(result), [dim](const Backward& b) -> Gradients {
    return {b.grad(), b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}};
  });
}

Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const size_t along = checked_dim("index_copy", x, dim, index, source);
  std::vector<bool> taken(static_cast<size_t>(x.size(dim)));
  for (const int64_t at : index.values<int64_t>()) {
    require(!taken[at], "index_copy: index {} is given twice; index_add sums repeats", at);
    taken[at] = true;
  }
  Primitive op("index_copy", {x, source});
  op.save(index);
  Tensor result = raw::clone(x);
  raw::put_rows(result, along, index, source);
  return op.record(std::move(result), [dim](const Backward& b) -> Gradients {
    return {b.needs(0) ? index_copy(b.grad(), dim, b.saved(0), zeros(b.shape(1), b.grad().dtype()))
                       : Tensor{},
            b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}};
  });
}

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  return reshape(index_select(flatten(x), 0, flat_positions("gather", x, dim, index)),
                 index.shape());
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
  Primitive op("embedding", {ids, weight});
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

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  require(condition.dtype() == DType::Bool,
          "where: the condition must be Bool, got {}; compare it with 0 first", condition.dtype());
  const auto [x, y] = promote(a, b);
  Primitive op("where", {condition, x, y});
  op.save(condition);
  return op.record(raw::where(condition, x, y), [](const Backward& back) -> Gradients {
    return {Tensor{}, back.needs(1) ? where(back.saved(0), back.grad(), 0) : Tensor{},
            back.needs(2) ? where(back.saved(0), 0, back.grad()) : Tensor{}};
  });
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, Scalar value) {
  require(mask.dtype() == DType::Bool,
          "masked_fill: the mask must be Bool, got {}; compare it with 0 first", mask.dtype());
  return where(mask, full({}, value, x.dtype()), x);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  require(mask.dtype() == DType::Bool,
          "masked_select: the mask must be Bool, got {}; compare it with 0 first", mask.dtype());
  const Dims shape = raw::broadcast_shape("masked_select", x.shape(), mask.shape());
  const Values<bool> chosen = expand(mask, shape).values<bool>();
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    if (chosen[i]) positions.push_back(i);
  }
  return index_select(flatten(expand(x, shape)), 0, tensor(positions));
}

}  // namespace spool
