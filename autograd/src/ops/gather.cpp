// Ops whose index names one element at a time.
#include "ops/support.hpp"

namespace spool {
namespace {

/// All but the range of the indices, which the kernel checks as it goes. `x` has a dim.
size_t checked_elements(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  const Dims shape = x.shape();
  const size_t along = wrap_dim(op, dim, shape);
  require(index.dtype() == DType::Int64, "{}: indices must be Int64, got {}", op, index.dtype());
  if (index.numel() == 0) return along;
  require(index.dim() == x.dim(),
          "{}: the index must have as many dims as the tensor, got shapes {} and {}", op,
          index.shape(), shape);
  for (size_t d = 0; d < shape.size(); ++d) {
    require(d == along || index.shape()[d] <= shape[d],
            "{}: an index of shape {} is larger than shape {} in dim {}", op, index.shape(), shape,
            d);
  }
  return along;
}

void move_checked(const char* op, Move kind, const Tensor& x, size_t along, const Tensor& index,
                  const Tensor& values) {
  if (index.numel() > 0 && !raw::move_elements(kind, x, along, index, values))
    check_indices(op, index, x.shape()[along]);
}

/// A copy, if the op is recorded, so that the caller is free to write to its index.
Tensor kept_index(const Primitive& op, const Tensor& index) {
  return op.recording() ? raw::clone(index) : Tensor{};
}

/// The part of `source` that `index` covers. The source may be the larger.
Tensor covered_part(const char* op, const Tensor& x, const Tensor& index, const Tensor& source) {
  Tensor used = source;
  for (int64_t d = 0; d < std::min(index.dim(), source.dim()); ++d)
    used = slice(used, d, 0, index.size(d));
  require(used.shape() == index.shape() && source.dtype() == x.dtype(),
          "{}: expected a {} source that covers the index's shape {}, got {} {}", op, x.dtype(),
          index.shape(), source.dtype(), source.shape());
  return used;
}

/// Where `scatter` into `shape` writes a value that a later one overwrites.
Tensor overwritten(const Dims& shape, size_t along, const Tensor& index) {
  const Dims line = kept_shape("scatter", index.shape(), {}).with(along, index.shape()[along]);
  const Tensor turns = raw::expand(reshape(arange(line[along]), line), index.shape());
  const Tensor last = empty(shape, DType::Int64);  // only what is written is read
  raw::move_elements(Move::Put, last, along, index, turns);
  return gather(last, static_cast<int64_t>(along), index) != turns;
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  if (x.dim() == 0 || index.dim() == 0)
    return reshape(gather(with_a_dim(x), dim, with_a_dim(index)), index.shape());
  const size_t along = checked_elements("gather", x, dim, index);
  const bool waits = deferred::is_pending(x) && defers({x});
  if (waits || x.dim() == 1) check_indices("gather", index, x.shape()[along]);
  // That gradient goes to the elements that were read, and costs nothing for the rest.
  if (x.dim() == 1 && index.dim() == 1) return index_select(x, 0, index);
  if (waits) {
    return defer("gather", {x, index}, index.shape(), x.dtype(),
                 [dim](Arguments t) { return gather(t[0], dim, t[1]); });
  }
  BuiltIn op("gather", {x, index});
  op.attribute("dim", dim);
  op.save(kept_index(op, index));
  Tensor picked = empty(index.shape(), x.dtype());
  move_checked("gather", Move::Take, x, along, index, picked);
  return op.record(std::move(picked), [dim](const Backward& b) -> Gradients {
    return {scattered_sum(b.shape(0), dim, b.saved(0), b.grad()), Tensor{}};
  });
}

Tensor scattered_sum(const Dims& shape, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_add(expand(zeros({}, source.dtype()), shape), dim, index, source);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0 || index.dim() == 0 || source.dim() == 0)
    return reshape(scatter_add(with_a_dim(x), dim, with_a_dim(index), with_a_dim(source)),
                   x.shape());
  const size_t along = checked_elements("scatter_add", x, dim, index);
  const Tensor terms = covered_part("scatter_add", x, index, source);
  BuiltIn op("scatter_add", {x, terms, index});
  op.attribute("dim", dim);
  op.save_for(1, kept_index(op, index));
  Tensor result = raw::clone(x);
  move_checked("scatter_add", Move::Add, result, along, index, terms);
  return op.record(std::move(result), [dim](const Backward& b) -> Gradients {
    return {b.grad(), b.needs(1) ? gather(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  });
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& source) {
  if (x.dim() == 0 || index.dim() == 0)
    return reshape(scatter(with_a_dim(x), dim, with_a_dim(index), source), x.shape());
  const size_t along = checked_elements("scatter", x, dim, index);
  const Tensor values = source.tensor() == nullptr
                            ? raw::expand(full({}, source.number(), x.dtype()), index.shape())
                            : covered_part("scatter", x, index, with_a_dim(*source.tensor()));
  BuiltIn op("scatter", {x, values, index});
  op.attribute("dim", dim);
  op.save(kept_index(op, index));
  Tensor result = raw::clone(x);
  move_checked("scatter", Move::Put, result, along, index, values);
  return op.record(std::move(result), [dim, along](const Backward& b) -> Gradients {
    const Tensor places = b.saved(0);
    Tensor share = b.needs(1) ? gather(b.grad(), dim, places) : Tensor{};
    if (b.needs(1) && places.numel() > 0)
      share = masked_fill(share, overwritten(b.shape(0), along, places), 0);
    return {b.needs(0) ? scatter(b.grad(), dim, places, 0) : Tensor{}, share, Tensor{}};
  });
}

}  // namespace spool
