// Ops whose index names one element at a time.
#include "ops/support.hpp"

namespace spool {
namespace {

/// Throws unless `index` has a dtype and shape that can name elements of `x`, which has a dim.
void require_elements(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  const Dims shape = x.shape();
  const size_t along = wrap_dim(op, dim, shape);
  require_index_dtype(op, index);
  if (index.numel() == 0) return;
  require(index.dim() == x.dim(),
          "{}: the index must have as many dims as the tensor, got shapes {} and {}", op,
          index.shape(), shape);
  for (size_t d = 0; d < shape.size(); ++d) {
    require(d == along || index.shape()[d] <= shape[d],
            "{}: an index of shape {} is larger than shape {} in dim {}", op, index.shape(), shape,
            d);
  }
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

/// What the three ops share. The index is the last input.
struct AtElements {
  const char* name;
  int64_t dim;
  bool operator==(const AtElements&) const = default;

  Layout shape(Inputs x) const { return like(x[0]); }
  void check(Inputs x) const { check_indices(name, x[x.size() - 1], x[0].size(dim)); }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }

  /// Moves elements between `whole` and `values`. It saves a copy of the index, so that the caller
  /// is free to write to its own.
  void move(Forward& f, Move kind, const Tensor& whole, const Tensor& values) const {
    const Tensor& index = f[f.inputs().size() - 1];
    if (f.recording()) f.save(raw::clone(index));
    if (index.numel() > 0)
      raw::move_elements(kind, whole, wrap_dim(name, dim, whole.shape()), index, values);
  }
  Tensor scattered(Forward& f, Move kind) const {
    Tensor result = raw::clone(f[0]);
    move(f, kind, result, f[1]);
    return result;
  }
  template <class T>
  static std::optional<Joining> joining(const T& op, Inputs x) {
    const Dims whole = x[0].shape(), index = x[x.size() - 1].shape();
    const size_t along = wrap_dim(op.name, op.dim, whole);
    if (index.size() != whole.size() || index.first(along) != whole.first(along))
      return std::nullopt;
    return rows_before_dim(op, x[0]);
  }
};

struct Gather : AtElements {
  Layout shape(Inputs x) const { return {x[1].shape(), x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    Tensor picked = f.empty();
    move(f, Move::Take, f[0], picked);
    return picked;
  }
  Gradients derivative(const Backward& b) const {
    // In a vector, the share goes to the elements that were read, and costs nothing for the rest.
    if (b.shape(0).size() == 1 && b.grad().dim() == 1)
      return {Gradient::rows(b.grad(), 0, b.saved(0)), Tensor{}};
    return {scattered_sum(b.shape(0), dim, b.saved(0), b.grad()), Tensor{}};
  }
  std::optional<Joining> batching(Inputs x) const { return joining(*this, x); }
};

struct ScatterAdd : AtElements {
  Tensor compute(Forward& f) const { return scattered(f, Move::Add); }
  Gradients derivative(const Backward& b) const {
    return {b.grad(), b.needs(1) ? gather(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  }
  std::optional<Joining> batching(Inputs x) const { return joining(*this, x); }
};

struct Scatter : AtElements {
  Tensor compute(Forward& f) const { return scattered(f, Move::Put); }
  Gradients derivative(const Backward& b) const {
    const Tensor places = b.saved(0);
    const Dims shape = b.shape(0);
    Tensor share = b.needs(1) ? gather(b.grad(), dim, places) : Tensor{};
    if (b.needs(1) && places.numel() > 0)
      share = masked_fill(share, overwritten(shape, wrap_dim(name, dim, shape), places), 0);
    return {b.needs(0) ? scatter(b.grad(), dim, places, 0) : Tensor{}, share, Tensor{}};
  }
  std::optional<Joining> batching(Inputs x) const { return joining(*this, x); }
};

}  // namespace

Tensor overwritten(const Dims& shape, size_t along, const Tensor& index) {
  const Dims line = kept_shape("scatter", index.shape(), {}).with(along, index.shape()[along]);
  const Tensor turns = raw::expand(reshape(arange(line[along]), line), index.shape());
  const Tensor last = empty(shape, DType::Int64);  // only what is written is read
  raw::move_elements(Move::Put, last, along, index, turns);
  return gather(last, static_cast<int64_t>(along), index) != turns;
}

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  if (x.dim() == 0 || index.dim() == 0)
    return reshape(gather(with_a_dim(x), dim, with_a_dim(index)), index.shape());
  require_elements("gather", x, dim, index);
  return apply(Gather{{"gather", dim}}, {x, index});
}

Tensor scattered_sum(const Dims& shape, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_add(expand(zeros({}, source.dtype()), shape), dim, index, source);
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0 || index.dim() == 0 || source.dim() == 0)
    return reshape(scatter_add(with_a_dim(x), dim, with_a_dim(index), with_a_dim(source)),
                   x.shape());
  require_elements("scatter_add", x, dim, index);
  return apply(ScatterAdd{{"scatter_add", dim}},
               {x, covered_part("scatter_add", x, index, source), index});
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& source) {
  if (x.dim() == 0 || index.dim() == 0)
    return reshape(scatter(with_a_dim(x), dim, with_a_dim(index), source), x.shape());
  require_elements("scatter", x, dim, index);
  const Tensor values = source.tensor() == nullptr
                            ? raw::expand(full({}, source.number(), x.dtype()), index.shape())
                            : covered_part("scatter", x, index, with_a_dim(*source.tensor()));
  return apply(Scatter{{"scatter", dim}}, {x, values, index});
}

}  // namespace spool
