#include "kernels/order.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

/// Records nothing, and keeps `dim`.
ValuesAndIndices find_extremes(const char* op, bool largest, const Tensor& x, int64_t dim) {
  const kernels::Axis axis = raw::axis_of(x.shape(), wrap_dim(op, dim, x.shape()));
  require(axis.size > 0, "{}: dim {} of shape {} is empty", op, dim, x.shape());
  const Dims kept = kept_shape(op, x.shape(), dim);
  ValuesAndIndices found{empty(kept, x.dtype()), empty(kept, DType::Int64)};
  kernels::first_extremes(largest, x.dtype(), axis, in(raw::contiguous(x)), out(found.values),
                          out(found.indices));
  return found;
}

Tensor extreme_position(const char* op, bool largest, const Tensor& x, int64_t dim,
                        const ReduceOptions& options) {
  return raw::reshape(find_extremes(op, largest, x, dim).indices,
                      reduced_shape(op, x.shape(), dim, options));
}

ValuesAndIndices first_extreme(OpName name, bool largest, const Tensor& x, int64_t dim,
                               const ReduceOptions& options) {
  const auto [values, positions] = find_extremes(name.text, largest, x, dim);
  const Dims shape = reduced_shape(name.text, x.shape(), dim, options);
  BuiltIn op(name, {x});
  op.attribute("dim", dim);
  op.save(positions);
  // The caller may write to the positions that it gets.
  const Tensor indices = raw::reshape(op.recording() ? raw::clone(positions) : positions, shape);
  return {op.record(raw::reshape(values, shape),
                    [dim](const Backward& b) -> Gradients {
                      return {scattered_sum(b.shape(0), dim, b.saved(0),
                                            reshape(b.grad(), b.saved(0).shape()))};
                    }),
          indices};
}

Tensor extreme_keeping_dims(OpName name, bool largest, const Tensor& x, const DimList& dims) {
  const Dims kept = kept_shape(name.text, x.shape(), dims);
  if (defers({x}) && x.numel() > 0) {
    return defer(name, {x}, kept, x.dtype(),
                 [=](Arguments t) { return extreme_keeping_dims(name, largest, t[0], dims); });
  }
  BuiltIn op(name, {x});
  op.attribute("dim", dims);
  for (int64_t dim = 0; dim < x.dim(); ++dim)
    require(x.size(dim) >= kept[dim], "{}: dim {} of shape {} is empty", name.text, dim, x.shape());
  const Tensor y = raw::fold_to(largest ? Fold::Max : Fold::Min, x, kept);
  op.save(x);
  op.save(y);
  return op.record(y, [dims](const Backward& b) -> Gradients {
    Tensor winners = b.saved(0) == b.saved(1);
    if (any(isnan(b.saved(1)))) winners = winners | isnan(b.saved(0));
    return {where(winners, b.grad() / sum(winners, dims, {.keepdim = true}), 0)};
  });
}

ValuesAndIndices first_sorted(const char* op, const Tensor& x, int64_t dim,
                              std::optional<int64_t> k, bool descending) {
  const size_t along = wrap_dim(op, dim, x.shape());
  const kernels::Axis axis = raw::axis_of(x.shape(), along);
  const int64_t count = k.value_or(axis.size);
  require(count >= (x.dim() == 0 ? 1 : 0) && count <= axis.size,
          "{}: cannot take {} elements along dim {} of shape {}", op, count, dim, x.shape());
  const auto swap_with_last = [&](const Tensor& t) {
    return raw::contiguous(t.dim() < 2 ? t : raw::transpose(t, along, t.dim() - 1));
  };
  const Tensor lines = swap_with_last(x);
  const Tensor order =
      empty(x.dim() == 0 ? Dims{} : lines.shape().with(x.dim() - 1, count), DType::Int64);
  kernels::sorted_positions(descending, count, x.dtype(), axis.outer * axis.inner, axis.size,
                            in(lines), out(order));
  const Tensor positions = swap_with_last(order);
  return {gather(x, dim, positions), positions};
}

}  // namespace

Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return extreme_position("argmax", true, x, dim, options);
}
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return extreme_position("argmin", false, x, dim, options);
}
Tensor argmax(const Tensor& x) { return argmax(flatten(x.detach()), 0); }
Tensor argmin(const Tensor& x) { return argmin(flatten(x.detach()), 0); }

Tensor amax(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return reshape(extreme_keeping_dims("max", true, x, dims),
                 reduced_shape("max", x.shape(), dims, options));
}

Tensor amin(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return reshape(extreme_keeping_dims("min", false, x, dims),
                 reduced_shape("min", x.shape(), dims, options));
}

ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return first_extreme("max", true, x, dim, options);
}
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return first_extreme("min", false, x, dim, options);
}

ValuesAndIndices sort(const Tensor& x, int64_t dim, const SortOptions& options) {
  return first_sorted("sort", x, dim, {}, options.descending);
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim, const TopkOptions& options) {
  return first_sorted("topk", x, dim, k, options.largest);
}

Tensor multinomial(const Tensor& weights, int64_t num_samples, const MultinomialOptions& options) {
  require(weights.dim() > 0 && num_samples > 0, "multinomial: cannot draw {} samples from shape {}",
          num_samples, weights.shape());
  const Tensor given = raw::contiguous(
      weights.detach().to(is_floating(weights.dtype()) ? weights.dtype() : DType::Float64));
  const Tensor totals = sum(given, -1);
  // The draws add up in Float64, so a total that overflows only Float32 does no harm.
  require(all(given >= 0) &&
              (all(isfinite(totals)) || all(isfinite(sum(given.to(DType::Float64), -1)))),
          "multinomial: the weights must be finite and not negative");
  const int64_t needed = options.replacement ? 1 : num_samples;
  require(all(needed == 1 ? totals > 0 : sum(given > 0, -1) >= needed).item<bool>(),
          "multinomial: each row needs at least {} weights above 0", needed);
  // Each class waits an exponential time at its weight's rate, and the first to finish are drawn.
  if (!options.replacement) {
    const Tensor w = weights.detach().to(DType::Float64);
    const Tensor wait = log(-log1p(-rand(w.shape(), w.dtype())));
    return topk(where(w > 0, log(masked_fill(w, w == 0, 1)) - wait, -infinity), num_samples)
        .indices;
  }

  const Tensor draws = rand(given.shape().with(given.dim() - 1, num_samples), DType::Float64);
  Tensor positions = empty(draws.shape(), DType::Int64);
  kernels::weighted_positions(given.dtype(), totals.numel(), given.size(-1), in(given), num_samples,
                              in(draws), out(positions));
  return positions;
}

}  // namespace spool
