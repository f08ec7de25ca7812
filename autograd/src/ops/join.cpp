#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

std::vector<Tensor> in_common_dtype(const char* op, std::vector<Tensor> tensors) {
  require(!tensors.empty(), "{}: expected at least one tensor", op);
  DType dtype = DType::Bool;
  for (const Tensor& tensor : tensors) dtype = std::max(dtype, tensor.dtype());
  for (Tensor& tensor : tensors) {
    if (tensor.dtype() != dtype) tensor = tensor.to(dtype);
  }
  return tensors;
}

constexpr auto own_part = "Each input gets its own part of the gradient.";

/// Copies the parts, one after another, into dim `along` of the result. With `adds_dim` they lack
/// it.
Tensor concatenate(const Forward& f, size_t along, bool adds_dim) {
  Tensor result = f.empty();
  const TensorImpl& whole = impl(result);
  const Dims strides = adds_dim
                           ? whole.strides.first(along).followed_by(whole.strides.from(along + 1))
                           : whole.strides;
  for (int64_t start = 0; const Tensor& part : f.inputs()) {
    const Dims& shape = impl(part).shape;
    raw::copy(part, raw::view(result, {shape, strides, start * whole.strides[along]}));
    start += adds_dim ? 1 : shape[along];
  }
  return result;
}

struct Cat {
  static constexpr auto name = "cat";
  int64_t dim;
  bool operator==(const Cat&) const = default;

  Layout shape(Inputs parts) const {
    const Dims& first = peek(parts[0]).shape;
    require(!first.empty(), "cat: 0-dim tensors have no dim to join along; use stack");
    const size_t along = wrap_dim(name, dim, first);
    int64_t total = 0;
    for (const Tensor& part : parts) {
      const Dims& shape = peek(part).shape;
      require(shape.size() == first.size() && shape.with(along, first[along]) == first,
              "cat: shapes {} and {} differ in more than dim {}", first, shape, dim);
      total += shape[along];
    }
    return {first.with(along, total), parts[0].dtype()};
  }
  Tensor compute(Forward& f) const {
    return concatenate(f, wrap_dim(name, dim, f.layout().shape), false);
  }
  Gradients derivative(const Backward& b) const {
    const size_t along = wrap_dim(name, dim, b.shape(0));
    Gradients gradients;
    int64_t start = 0;
    for (size_t i = 0; i < b.inputs(); ++i) {
      const int64_t stop = start + b.shape(i)[along];
      gradients.emplace_back(b.needs(i) ? slice(b.grad(), dim, start, stop) : Tensor{});
      start = stop;
    }
    return gradients;
  }
  std::optional<Joining> batching(Inputs parts) const {
    if (wrap_dim(name, dim, parts[0].shape()) == 0) return Joining{.concatenates = true};
    return rows_before_dim(*this, parts[0]);
  }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
  std::string formula(size_t /*input*/) const { return own_part; }
};

struct Stack {
  static constexpr auto name = "stack";
  int64_t dim;
  bool operator==(const Stack&) const = default;

  size_t place(const Tensor& part) const {
    return wrap_dim(name, dim, peek(part).shape.followed_by({1}));
  }
  Layout shape(Inputs parts) const {
    const Dims& first = peek(parts[0]).shape;
    for (const Tensor& part : parts) {
      require(peek(part).shape == first,
              "stack: shapes {} and {} differ; nn::pad_sequence joins unequal lengths", first,
              peek(part).shape);
    }
    const int64_t places = std::ssize(first) + 1;
    require(dim >= -places && dim < places,
            "stack: dim {} is out of range for shape {}; expected {} to {}", dim, first, -places,
            places - 1);
    const size_t at = place(parts[0]);
    return {first.first(at)
                .followed_by({static_cast<int64_t>(parts.size())})
                .followed_by(first.from(at)),
            parts[0].dtype()};
  }
  Tensor compute(Forward& f) const { return concatenate(f, place(f[0]), true); }
  Gradients derivative(const Backward& b) const {
    const std::vector<Tensor> gradients = unbind(b.grad(), dim);
    return {gradients.begin(), gradients.end()};
  }
  std::optional<Joining> batching(Inputs parts) const {
    return Joining{
        .leading = place(parts[0]), .op = Stack{1}, .concatenates = place(parts[0]) == 0};
  }
  void settings(autograd::Settings& list) const { list.add("dim", dim); }
  std::string formula(size_t /*input*/) const { return own_part; }
};

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  std::vector<Tensor> parts = in_common_dtype("cat", tensors);
  // As in PyTorch, a tensor of shape [0] joins anything, so that a loop can start from one.
  const auto is_blank = [](const Tensor& part) { return peek(part).shape == Dims{0}; };
  const auto model = std::find_if_not(parts.begin(), parts.end(), is_blank);
  if (model == parts.end()) {
    dim = 0;
  } else if (const Dims shape = model->shape(); shape.size() > 1) {
    for (Tensor& part : parts) {
      if (is_blank(part)) part = reshape(part, shape.with(wrap_dim("cat", dim, shape), 0));
    }
  }
  return spool::apply(Cat{dim}, parts);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  return spool::apply(Stack{dim}, in_common_dtype("stack", tensors));
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts,
           const ConstantPadOptions& options) {
  require(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x.dim(),
          "pad: expected two amounts for each of the last dims of shape {}, got {} amounts",
          x.shape(), amounts.size());
  Tensor result = x;
  for (int64_t i = 0; i < std::ssize(amounts); i += 2) {
    const int64_t dim = x.dim() - 1 - i / 2;
    const int64_t start = std::min<int64_t>(amounts[i], 0);
    const int64_t stop = x.size(dim) + std::min<int64_t>(amounts[i + 1], 0);
    require(stop >= 0 && start + stop >= 0, "pad: {} and {} cut more than dim {} of shape {} has",
            amounts[i], amounts[i + 1], dim, x.shape());
    const auto filler = [&](int64_t amount) {
      return full(result.shape().with(dim, std::max<int64_t>(amount, 0)), options.value, x.dtype());
    };
    result =
        cat({filler(amounts[i]), slice(result, dim, -start, stop), filler(amounts[i + 1])}, dim);
  }
  return result;
}

std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim) {
  const int64_t total = x.size(dim);
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= total - start,
            "split: piece {} of size {} does not fit from {} on in dim {} of shape {}",
            pieces.size(), size, start, dim, x.shape());
    pieces.push_back(slice(x, dim, start, start + size));
    start += size;
  }
  require(start == total, "split: the sizes add up to {}, but dim {} of shape {} has {}", start,
          dim, x.shape(), total);
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim) {
  require(size > 0, "split: the size must be positive, got {}", size);
  std::vector<int64_t> sizes(static_cast<size_t>(x.size(dim) / size), size);
  if (x.size(dim) % size != 0 || sizes.empty()) sizes.push_back(x.size(dim) % size);
  return split(x, sizes, dim);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim) {
  require(chunks > 0, "chunk: the number of chunks must be positive, got {}", chunks);
  if (x.size(dim) == 0) return split(x, std::vector<int64_t>(static_cast<size_t>(chunks), 0), dim);
  return split(x, (x.size(dim) - 1) / chunks + 1, dim);
}

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  std::vector<Tensor> pieces;
  pieces.reserve(static_cast<size_t>(x.size(dim)));
  for (int64_t i = 0; i < x.size(dim); ++i) pieces.push_back(select(x, dim, i));
  return pieces;
}

}  // namespace spool
