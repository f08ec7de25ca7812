#include "fused/frozen.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

/// The settings and checks of an op whose last input lists positions along `dim` of its first.
struct AtIndices {
  const char* name;
  int64_t dim;
  bool operator==(const AtIndices&) const = default;

  size_t along(const Tensor& x) const { return wrap_dim(name, dim, peek(x).shape); }
  /// The shape of the slices that the index names.
  Dims slices(const Tensor& x, const Tensor& index) const {
    require(index.dim() <= 1, "{}: expected a list of indices, got shape {}", name, index.shape());
    require_index_dtype(name, index);
    return x.shape().with(along(x), index.numel());
  }
  /// The shape rule for the inputs `x`, `source` and `index`.
  Layout shape(Inputs x) const {
    const Dims expected = slices(x[0], x[2]);
    require(x[0].dtype() == x[1].dtype(),
            "{}: the tensor is {} but the source is {}; convert with .to()", name, x[0].dtype(),
            x[1].dtype());
    require_shape(name, "a source", x[1], expected);
    return like(x[0]);
  }
  void check(Inputs x) const { check_indices(name, x[x.size() - 1], x[0].size(dim)); }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
};

/// Calls of one of those ops along dim 0, as one: each call's indices move to its own rows.
struct AtShiftedIndices {
  const char* name;
  Tensor (*run)(Inputs x, const Tensor& index);
  bool operator==(const AtShiftedIndices&) const = default;

  Tensor compose(Inputs x) const {
    const size_t last = x.size() - 2;
    const Values<int64_t> counts = x[last + 1].values<int64_t>();
    const size_t calls = counts.size() / (last + 1);
    const Tensor index = raw::clone(x[last]);
    int64_t* next = out(index);
    for (int64_t start = 0, call = 0; call < static_cast<int64_t>(calls); start += counts[call++]) {
      for (int64_t i = counts[last * calls + call]; i > 0; --i) *next++ += start;
    }
    return run(x, index);
  }
};

/// Joining copies all of the first input, so it is only for calls that touch much of it.
std::optional<Joining> as_segments(const AtIndices& op, Inputs x,
                                   Tensor (*run)(Inputs, const Tensor&)) {
  const Tensor& index = x[x.size() - 1];
  if (op.along(x[0]) != 0 || index.dim() != 1 || 4 * index.numel() < x[0].size(0))
    return std::nullopt;
  return Joining{.way = Joining::Way::Segments, .op = AtShiftedIndices{op.name, run}};
}

struct IndexSelect : AtIndices {
  std::optional<Joining> batching(Inputs x) const {
    if (along(x[0]) > 0)
      return Joining{.leading = along(x[0]), .shared = {1}, .op = IndexSelect{{name, 1}}};
    return as_segments(*this, x,
                       [](Inputs t, const Tensor& index) { return index_select(t[0], 0, index); });
  }
  Layout shape(Inputs x) const { return {slices(x[0], x[1]), x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    f.save(f[1]);
    return raw::take_rows(f[0], along(f[0]), f[1]);
  }
  Gradients derivative(const Backward& b) const {
    return {Gradient::rows(b.grad(), static_cast<int64_t>(along(b.grad())), b.saved(0)), Tensor{}};
  }
  std::string formula(size_t /*input*/) const {
    return "Each slice of the gradient is added to the slice that was picked.";
  }
};

struct IndexAdd : AtIndices {
  std::optional<Joining> batching(Inputs x) const {
    if (along(x[0]) > 0)
      return Joining{.leading = along(x[0]), .shared = {2}, .op = IndexAdd{{name, 1}}};
    return as_segments(
        *this, x, [](Inputs t, const Tensor& index) { return index_add(t[0], 0, index, t[1]); });
  }
  Tensor compute(Forward& f) const {
    f.save_for(1, f[2]);
    Tensor result = raw::clone(f[0]);
    raw::add_rows(result, along(result), f[2], f[1]);
    return result;
  }
  Gradients derivative(const Backward& b) const {
    return {b.grad(), b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  }
};

struct IndexCopy : AtIndices {
  std::optional<Joining> batching(Inputs x) const {
    if (along(x[0]) > 0)
      return Joining{.leading = along(x[0]), .shared = {2}, .op = IndexCopy{{name, 1}}};
    return as_segments(
        *this, x, [](Inputs t, const Tensor& index) { return index_copy(t[0], 0, index, t[1]); });
  }
  void check(Inputs x) const {
    AtIndices::check(x);
    std::vector<bool> taken(static_cast<size_t>(x[0].size(dim)));
    for (const int64_t at : x[2].values<int64_t>()) {
      require(!taken[at], "index_copy: index {} is given twice; index_add sums repeats", at);
      taken[at] = true;
    }
  }
  Tensor compute(Forward& f) const {
    f.save(f[2]);
    Tensor result = raw::clone(f[0]);
    raw::put_rows(result, along(result), f[2], f[1]);
    return result;
  }
  Gradients derivative(const Backward& b) const {
    return {b.needs(0) ? index_copy(b.grad(), dim, b.saved(0), zeros(b.shape(1), b.grad().dtype()))
                       : Tensor{},
            b.needs(1) ? index_select(b.grad(), dim, b.saved(0)) : Tensor{}, Tensor{}};
  }
};

struct Flip {
  static constexpr auto name = "flip";
  DimList dims;
  bool operator==(const Flip&) const = default;

  Layout shape(Inputs x) const {
    kept_shape(name, x[0].shape(), dims);
    return like(x[0]);
  }
  Tensor compute(Forward& f) const {
    const Dims kept = kept_shape(name, f[0].shape(), dims);
    raw::View reversed{impl(f[0]).shape, impl(f[0]).strides};
    for (size_t d = 0; d < kept.size(); ++d) {
      if (kept[d] != 1) continue;
      reversed.offset += (reversed.shape[d] - 1) * reversed.strides[d];
      reversed.strides[d] *= -1;
    }
    return raw::clone(raw::view(f[0], reversed));
  }
  Gradients derivative(const Backward& b) const { return {flip(b.grad(), dims)}; }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dims(*this, x[0]); }
  void settings(autograd::Settings& list) const { list.add("dims", dims); }
};

struct Embedding {
  static constexpr auto name = "embedding";
  std::optional<int64_t> padding_idx;
  bool operator==(const Embedding&) const = default;

  Layout shape(Inputs x) const {
    require_index_dtype(name, x[0]);
    return {x[0].shape().followed_by({x[1].size(1)}), x[1].dtype()};
  }
  void check(Inputs x) const { check_indices(name, x[0], x[1].size(0)); }
  Tensor compute(Forward& f) const {
    f.save(f[0]);
    return raw::reshape(raw::take_rows(f[1], 0, f[0]), f.layout().shape);
  }
  Gradients derivative(const Backward& b) const {
    const Tensor index = flatten(b.saved(0));
    Tensor gradient = reshape(b.grad(), {index.numel(), b.shape(1)[1]});
    if (padding_idx && any(index == *padding_idx))
      gradient = masked_fill(gradient, unsqueeze(index == *padding_idx, 1), 0);
    return {Tensor{}, Gradient::rows(gradient, 0, index)};
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size(), .shared = {1}};
  }
  void settings(autograd::Settings& list) const {
    if (padding_idx) list.add("padding_idx", *padding_idx);
  }
  std::string formula(size_t /*input*/) const {
    return "Each row of the gradient is added to the row that was looked up.";
  }
};

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  if (x.dim() > 0) return apply(IndexSelect{{"index_select", dim}}, {x, index});
  require(index.numel() == 1, "index_select: a 0-dim tensor takes one index, got shape {}",
          index.shape());
  return reshape(index_select(with_a_dim(x), dim, index), {});
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0) return reshape(index_add(with_a_dim(x), dim, index, with_a_dim(source)), {});
  return apply(IndexAdd{{"index_add", dim}}, {x, source, index});
}

Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  if (x.dim() == 0 || source.dim() == 0)
    return reshape(index_copy(with_a_dim(x), dim, index, with_a_dim(source)), x.shape());
  return apply(IndexCopy{{"index_copy", dim}}, {x, source, index});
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

Tensor flip(const Tensor& x, const DimList& dims) { return apply(Flip{dims}, {x}); }

Tensor one_hot(const Tensor& index, int64_t num_classes) {
  require(num_classes >= 0 || (num_classes == -1 && index.numel() > 0),
          "one_hot: cannot tell the number of classes from {} and shape {}", num_classes,
          index.shape());
  check_indices("one_hot", index, num_classes == -1 ? INT64_MAX : num_classes);
  const Tensor classes = unsqueeze(index, -1);
  const int64_t count = num_classes == -1 ? max(index).item<int64_t>() + 1 : num_classes;
  return scattered_sum(index.shape().followed_by({count}), -1, classes, ones_like(classes));
}

Tensor bincount(const Tensor& index, const BincountOptions& options) {
  require(index.dim() == 1 && options.minlength >= 0,
          "bincount: expected a list of indices and a minlength of 0 or more, got shape {} and {}",
          index.shape(), options.minlength);
  require_shape("bincount", "weights", options.weights, index.shape());
  check_indices("bincount", index, INT64_MAX);
  Tensor weights = options.weights.defined() ? options.weights : ones_like(index);
  if (options.weights.defined() && !is_floating(weights.dtype()))
    weights = weights.to(DType::Float64);
  const int64_t bins = index.numel() == 0 ? 0 : max(index).item<int64_t>() + 1;
  return index_add(zeros({std::max(bins, options.minlength)}, weights.dtype()), 0, index, weights);
}

Tensor diag(const Tensor& x, int64_t diagonal) {
  require(x.dim() == 1 || x.dim() == 2, "diag: expected a vector or a matrix, got shape {}",
          x.shape());
  const int64_t shift = std::clamp<int64_t>(diagonal, -INT32_MAX, INT32_MAX);
  const int64_t row = std::max<int64_t>(-shift, 0), column = std::max<int64_t>(shift, 0);
  const int64_t side = x.size(0) + row + column;
  const Dims shape = x.dim() == 2 ? x.shape() : Dims{side, side};
  const int64_t count = std::max<int64_t>(std::min(shape[0] - row, shape[1] - column), 0);
  const Tensor places = arange(count) * (shape[1] + 1) + (row * shape[1] + column);
  if (x.dim() == 2) return index_select(flatten(x), 0, places);
  return reshape(index_add(zeros({shape.product()}, x.dtype()), 0, places, x), shape);
}

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx) {
  require(weight.dim() == 2, "embedding: expected a [rows, features] weight, got shape {}",
          weight.shape());
  if (is_frozen_matrix(weight)) return frozen_rows(ids, weight);
  const int64_t rows = weight.size(0);
  if (padding_idx) {
    require(*padding_idx >= -rows && *padding_idx < rows,
            "embedding: padding_idx {} is out of range for size {}", *padding_idx, rows);
    padding_idx = (*padding_idx + rows) % rows;
  }
  return apply(Embedding{padding_idx}, {ids, weight});
}

}  // namespace spool
