#include "kernels/along/order.hpp"

#include "ops/support.hpp"

namespace spool {
namespace {

/// The first extreme along `dim`, and its position.
struct FirstExtreme {
  const char* name;
  bool largest;
  bool keepdim;
  int64_t dim;
  bool operator==(const FirstExtreme&) const = default;

  kernels::Axis axis(const Tensor& x) const {
    return raw::axis_of(x.shape(), wrap_dim(name, dim, x.shape()));
  }
  std::vector<Layout> shape(Inputs x) const {
    require(axis(x[0]).size > 0, "{}: dim {} of shape {} is empty", name, dim, x[0].shape());
    const Dims shape = reduced_shape(name, x[0].shape(), dim, {keepdim});
    return {{shape, x[0].dtype()}, {shape, DType::Int64}};
  }
  std::vector<Tensor> compute(Forward& f) const {
    std::vector<Tensor> found{f.empty(0), f.empty(1)};
    kernels::first_extremes(largest, f[0].dtype(), axis(f[0]), in(raw::contiguous(f[0])),
                            out(found[0]), out(found[1]));
    if (f.recording()) f.save(raw::clone(found[1]));  // the caller may write to its positions
    return found;
  }
  Gradients derivative(const Backward& b) const {
    const Dims kept = kept_shape(name, b.shape(0), dim);
    return {scattered_sum(b.shape(0), dim, reshape(b.saved(0), kept), reshape(b.grad(), kept))};
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dim(*this, x[0]); }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
};

ValuesAndIndices first_extreme(const FirstExtreme& op, const Tensor& x) {
  std::vector<Tensor> found = apply_all(op, {x});
  return {std::move(found[0]), std::move(found[1])};
}

struct Extreme : Reduction {
  Layout shape(Inputs x) const {
    const Dims shape = x[0].shape(), reduced = kept(shape);
    for (size_t dim = 0; dim < shape.size(); ++dim)
      require(shape[dim] >= reduced[dim], "{}: dim {} of shape {} is empty", name, dim, shape);
    return Reduction::shape(x);
  }
  Tensor compute(Forward& f) const {
    Tensor y = fold(std::string_view(name) == "max" ? Fold::Max : Fold::Min, f);
    f.save(f[0]);
    f.save(y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    const Tensor y = reshape(b.saved(1), kept(b.shape(0)));
    Tensor winners = b.saved(0) == y;
    if (any(isnan(y))) winners = winners | isnan(b.saved(0));
    return {
        where(winners, reshape(b.grad(), y.shape()) / sum(winners, dims, {.keepdim = true}), 0)};
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dims(*this, x[0]); }
};

/// The positions of the first `count` elements along `dim`, in sorted order.
struct Order {
  const char* name;
  bool descending;
  int64_t dim;
  int64_t count;
  bool operator==(const Order&) const = default;

  Layout shape(Inputs x) const {
    const Dims shape = x[0].shape();
    return {shape.empty() ? shape : shape.with(wrap_dim(name, dim, shape), count), DType::Int64};
  }
  Tensor compute(Forward& f) const {
    const size_t along = wrap_dim(name, dim, f[0].shape());
    const kernels::Axis axis = raw::axis_of(f[0].shape(), along);
    const auto swap_with_last = [&](const Tensor& t) {
      return raw::contiguous(t.dim() < 2 ? t : raw::transpose(t, along, t.dim() - 1));
    };
    const Tensor lines = swap_with_last(f[0]);
    const Tensor order =
        empty(lines.dim() == 0 ? Dims{} : lines.shape().with(lines.dim() - 1, count), DType::Int64);
    kernels::sorted_positions(descending, count, lines.dtype(), axis.outer * axis.inner, axis.size,
                              in(lines), out(order));
    return swap_with_last(order);
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dim(*this, x[0]); }
};

ValuesAndIndices first_sorted(const char* op, const Tensor& x, int64_t dim,
                              std::optional<int64_t> k, bool descending) {
  const int64_t size = raw::axis_of(x.shape(), wrap_dim(op, dim, x.shape())).size;
  const int64_t count = k.value_or(size);
  require(count >= (x.dim() == 0 ? 1 : 0) && count <= size,
          "{}: cannot take {} elements along dim {} of shape {}", op, count, dim, x.shape());
  const Tensor positions = [&] {
    const NoGrad guard;
    return apply(Order{op, descending, dim, count}, {x});
  }();
  return {gather(x, dim, positions), positions};
}

/// Its inputs are the weights, and uniform draws.
struct Multinomial {
  static constexpr auto name = "multinomial";
  int64_t samples;
  bool replacement;
  bool operator==(const Multinomial&) const = default;

  Layout shape(Inputs x) const {
    return {x[0].shape().with(x[0].dim() - 1, samples), DType::Int64};
  }
  Tensor compute(Forward& f) const {
    const Tensor given =
        raw::contiguous(f[0].to(is_floating(f[0].dtype()) ? f[0].dtype() : DType::Float64));
    const Tensor totals = sum(given, -1);
    // The draws add up in Float64, so a total that overflows only Float32 does no harm.
    require(all(given >= 0) &&
                (all(isfinite(totals)) || all(isfinite(sum(given.to(DType::Float64), -1)))),
            "multinomial: the weights must be finite and not negative");
    const int64_t needed = replacement ? 1 : samples;
    require(all(needed == 1 ? totals > 0 : sum(given > 0, -1) >= needed).item<bool>(),
            "multinomial: each row needs at least {} weights above 0", needed);
    if (replacement) {
      Tensor positions = f.empty();
      kernels::weighted_positions(given.dtype(), totals.numel(), given.size(-1), in(given), samples,
                                  in(raw::contiguous(f[1])), out(positions));
      return positions;
    }
    // Each class waits an exponential time at its weight's rate, and the first to finish are drawn.
    const Tensor w = given.to(DType::Float64);
    const Tensor wait = log(-log1p(-f[1]));
    return topk(where(w > 0, log(masked_fill(w, w == 0, 1)) - wait, -infinity), samples).indices;
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = x[0].shape().size() - 1};
  }
};

}  // namespace

Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  const NoGrad guard;
  return first_extreme({"argmax", true, options.keepdim, dim}, x).indices;
}
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  const NoGrad guard;
  return first_extreme({"argmin", false, options.keepdim, dim}, x).indices;
}
Tensor argmax(const Tensor& x) {
  const NoGrad guard;
  return argmax(flatten(x), 0);
}
Tensor argmin(const Tensor& x) {
  const NoGrad guard;
  return argmin(flatten(x), 0);
}

Tensor amax(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return apply(Extreme{{"max", dims, options.keepdim}}, {x});
}

Tensor amin(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return apply(Extreme{{"min", dims, options.keepdim}}, {x});
}

ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return first_extreme({"max", true, options.keepdim, dim}, x);
}
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return first_extreme({"min", false, options.keepdim, dim}, x);
}

ValuesAndIndices sort(const Tensor& x, int64_t dim, const SortOptions& options) {
  return first_sorted("sort", x, dim, {}, options.descending);
}

Tensor unique(const Tensor& x) {
  Tensor sorted = sort(flatten(x.detach())).values;
  if (sorted.numel() == 0) return sorted;
  return masked_select(sorted,
                       cat({tensor({true}), slice(sorted, 0, 1) != slice(sorted, 0, 0, -1)}));
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim, const TopkOptions& options) {
  return first_sorted("topk", x, dim, k, options.largest);
}

Tensor multinomial(const Tensor& weights, int64_t num_samples, const MultinomialOptions& options) {
  require(weights.dim() > 0 && num_samples > 0, "multinomial: cannot draw {} samples from shape {}",
          num_samples, weights.shape());
  const NoGrad guard;
  const Dims draws =
      weights.shape().with(weights.dim() - 1, options.replacement ? num_samples : weights.size(-1));
  return apply(Multinomial{num_samples, options.replacement},
               {weights, rand(draws, DType::Float64)});
}

}  // namespace spool
