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

Layout viewed(const Tensor& x, const raw::View& part) {
  return {part.shape, peek(x).dtype, part.strides, part.offset};
}

/// A view if the strides allow one, and otherwise a copy.
struct Reshape {
  static constexpr auto name = "reshape";
  Dims sizes;
  bool operator==(const Reshape&) const = default;

  Layout shape(Inputs x) const {
    const std::optional<raw::View> part = raw::reshaped(peek(x[0]), sizes);
    return part ? viewed(x[0], *part) : Layout{sizes, x[0].dtype()};
  }
  Tensor compute(Forward& f) const {
    return f.layout().strides ? detail::view_of(f[0], f.layout()) : raw::reshape(f[0], sizes);
  }
  Gradients derivative(const Backward& b) const { return {reshape(b.grad(), b.shape(0))}; }
  std::optional<Joining> batching(Inputs /*x*/) const { return Joining{.concatenates = true}; }
  std::string formula(size_t /*input*/) const {
    return "The gradient takes the input's shape again.";
  }
};

struct Transpose {
  static constexpr auto name = "transpose";
  std::array<int64_t, 2> dims;
  bool operator==(const Transpose&) const = default;

  Layout shape(Inputs x) const {
    const TensorImpl& from = peek(x[0]);
    return viewed(x[0], raw::transposed(from, wrap_dim(name, dims[0], from.shape),
                                        wrap_dim(name, dims[1], from.shape)));
  }
  Gradients derivative(const Backward& b) const { return {transpose(b.grad(), dims[0], dims[1])}; }
  std::optional<Joining> batching(Inputs x) const {
    DimList moved{dims[0], dims[1]};
    const size_t leading = move_behind_rows(name, moved, peek(x[0]).shape);
    return Joining{.leading = leading, .op = Transpose{{moved[0], moved[1]}}};
  }
  void settings(autograd::Settings& list) const { list.add("dims", dims); }
  std::string formula(size_t /*input*/) const { return "The gradient is transposed back."; }
};

struct Permute {
  static constexpr auto name = "permute";
  Dims dims;
  bool operator==(const Permute&) const = default;

  Layout shape(Inputs x) const {
    const TensorImpl& from = peek(x[0]);
    require(dims.size() == from.shape.size() && reduced_shape(name, from.shape, dims, {}).empty(),
            "permute: {} is not an order of the dims of shape {}", dims, from.shape);
    raw::View part;
    for (const int64_t dim : dims) {
      part.shape.push_back(from.shape[wrap_dim(name, dim, from.shape)]);
      part.strides.push_back(from.strides[wrap_dim(name, dim, from.shape)]);
    }
    return viewed(x[0], part);
  }
  Gradients derivative(const Backward& b) const {
    Dims inverse = dims;
    for (int64_t i = 0; const int64_t dim : dims) inverse[wrap_dim(name, dim, dims)] = i++;
    return {permute(b.grad(), inverse)};
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    if (dims.size() == Dims::capacity) return std::nullopt;
    Dims moved{0};
    for (const int64_t dim : dims)
      moved.push_back(1 + static_cast<int64_t>(wrap_dim(name, dim, dims)));
    return Joining{.op = Permute{moved}};
  }
  void settings(autograd::Settings& list) const { list.add("dims", dims); }
  std::string formula(size_t /*input*/) const { return "The gradient is permuted back."; }
};

struct Expand {
  static constexpr auto name = "expand";
  Dims sizes;
  bool operator==(const Expand&) const = default;

  Layout shape(Inputs x) const { return viewed(x[0], raw::expanded(peek(x[0]), sizes)); }
  Gradients derivative(const Backward& b) const { return {b.grad()}; }
  std::string formula(size_t /*input*/) const {
    return "An element that was repeated gets the sum over its copies.";
  }
};

/// Joining copies all of the input, so it is only for calls that keep a quarter of it or more.
template <class View>
std::optional<Joining> join_if_worth_a_copy(const View& view, const Tensor& x, int64_t kept) {
  return 4 * kept < x.size(view.dim) ? std::nullopt : rows_before_dim(view, x);
}

constexpr auto to_the_part = "The gradient goes to the part that was read. The rest gets 0.";

struct Slice {
  static constexpr auto name = "slice";
  int64_t dim;
  int64_t start;
  int64_t stop;
  int64_t step;
  bool operator==(const Slice&) const = default;

  int64_t count() const { return stop > start ? (stop - start - 1) / step + 1 : 0; }
  Layout shape(Inputs x) const {
    const TensorImpl& from = peek(x[0]);
    return viewed(x[0], raw::sliced(from, wrap_dim(name, dim, from.shape), start, count(), step));
  }
  Gradients derivative(const Backward& b) const {
    return {Gradient::region(b.grad(), dim < 0 ? dim + b.grad().dim() : dim, start, step)};
  }
  std::optional<Joining> batching(Inputs x) const {
    return join_if_worth_a_copy(*this, x[0], count());
  }
  void settings(autograd::Settings& list) const {
    list.add("dim", dim);
    list.add("start", start);
    list.add("stop", stop);
    if (step != 1) list.add("step", step);
  }
  std::string formula(size_t /*input*/) const { return to_the_part; }
};

struct Select {
  static constexpr auto name = "select";
  int64_t dim;
  int64_t index;
  bool operator==(const Select&) const = default;

  Layout shape(Inputs x) const {
    const size_t along = existing_dim(name, x[0], dim);
    const TensorImpl& from = peek(x[0]);
    const int64_t size = from.shape[along];
    require(index >= -size && index < size,
            "select: index {} is out of range for dim {} of shape {}", index, dim, from.shape);
    return {without(from.shape, along), from.dtype, without(from.strides, along),
            (index < 0 ? index + size : index) * from.strides[along]};
  }
  Gradients derivative(const Backward& b) const {
    const Dims shape = b.shape(0);
    const size_t along = wrap_dim(name, dim, shape);
    return {Gradient::region(reshape(b.grad(), shape.with(along, 1)), static_cast<int64_t>(along),
                             index < 0 ? index + shape[along] : index)};
  }
  std::optional<Joining> batching(Inputs x) const { return join_if_worth_a_copy(*this, x[0], 1); }
  void settings(autograd::Settings& list) const {
    list.add("dim", dim);
    list.add("index", index);
  }
  std::string formula(size_t /*input*/) const { return to_the_part; }
};

}  // namespace

Tensor reshape(const Tensor& x, const Dims& shape) {
  const Dims sizes = resolve(shape, x);
  return sizes == peek(x).shape ? whole_view(x) : apply(Reshape{sizes}, {x});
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
  return first == second ? whole_view(x) : apply(Transpose{{dim0, dim1}}, {x});
}

Tensor permute(const Tensor& x, const Dims& dims) { return apply(Permute{dims}, {x}); }

Tensor expand(const Tensor& x, const Dims& shape) {
  const Dims& from = peek(x).shape;
  Dims sizes = shape;
  for (size_t back = 1; back <= std::min(from.size(), sizes.size()); ++back) {
    if (sizes[sizes.size() - back] == -1) sizes[sizes.size() - back] = from[from.size() - back];
  }
  require(raw::broadcasts_to(from, sizes),
          "expand: shape {} does not expand to {}: only sizes of 1 can grow", from, shape);
  return sizes == from ? whole_view(x) : apply(Expand{sizes}, {x});
}

Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t stop, int64_t step) {
  const size_t along = existing_dim("slice", x, dim);
  require(step > 0, "slice: the step must be positive, got {}; flip() reverses", step);
  const int64_t size = peek(x).shape[along];
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const Slice part{dim, bound(start), bound(stop), step};
  return part.count() == size ? whole_view(x) : apply(part, {x});
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  return apply(Select{dim, index}, {x});
}

}  // namespace spool
