#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

/// A copy in which each block of the dims from `first` on comes `count` times, which lengthens
/// `dim`.
Tensor repeat_blocks(const char* op, const Tensor& x, size_t first, size_t dim, int64_t count) {
  require(count >= 0, "{}: cannot repeat {} times", op, count);
  const Dims shape = x.shape();
  const Tensor blocks = reshape(x, {shape.first(first).product(), 1, shape.from(first).product()});
  return reshape(expand(blocks, {-1, count, -1}).clone(),
                 shape.with(dim, Dims{shape[dim], count}.product()));
}

/// What lies from `cut` on along `dim`, and then what lies before it.
struct Roll {
  static constexpr auto name = "roll";
  int64_t dim;
  int64_t cut;
  bool operator==(const Roll&) const = default;

  Layout shape(Inputs x) const { return like(x[0]); }
  Tensor compute(Forward& f) const {
    return cat({slice(f[0], dim, cut), slice(f[0], dim, 0, cut)}, dim);
  }
  Gradients derivative(const Backward& b) const { return {apply(Roll{dim, -cut}, {b.grad()})}; }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dim(*this, x[0]); }
  void settings(autograd::Settings& list) const {
    list.add("shift", -cut);
    list.add("dim", dim);
  }
};

}  // namespace

Tensor repeat(const Tensor& x, const Dims& repeats) {
  require(std::ssize(repeats) >= x.dim(),
          "repeat: expected a count for each dim of shape {}, got {}", x.shape(), repeats);
  Tensor y = x;
  while (y.dim() < std::ssize(repeats)) y = unsqueeze(y, 0);
  if (std::ranges::count(repeats, 1) == y.dim()) return y.clone();
  for (size_t dim = repeats.size(); dim-- > 0;) {
    if (repeats[dim] != 1) y = repeat_blocks("repeat", y, dim, dim, repeats[dim]);
  }
  return y;
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> dim) {
  if (!dim || x.dim() == 0) return repeat_interleave(flatten(x), repeats, dim.value_or(0));
  const size_t along = wrap_dim("repeat_interleave", *dim, x.shape());
  return repeat_blocks("repeat_interleave", x, along + 1, along, repeats);
}

Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> dim) {
  if (!dim || x.dim() == 0) return repeat_interleave(flatten(x), repeats, dim.value_or(0));
  const int64_t size = x.shape()[wrap_dim("repeat_interleave", *dim, x.shape())];
  require(repeats.dtype() == DType::Int64 && repeats.dim() <= 1 &&
              (repeats.numel() == 1 || repeats.numel() == size),
          "repeat_interleave: expected 1 or {} Int64 counts, got {} {}", size, repeats.dtype(),
          repeats.shape());
  std::vector<int64_t> index;
  int64_t position = 0;
  for (const int64_t count : expand(repeats, {size}).values<int64_t>()) {
    require(count >= 0, "repeat_interleave: cannot repeat {} times", count);
    index.insert(index.end(), count, position++);
  }
  return index_select(x, *dim, tensor(index));
}

Tensor roll(const Tensor& x, const DimList& shifts, const DimList& dims) {
  require(shifts.size() == std::max<size_t>(dims.size(), 1), "roll: shifts {} do not match dims {}",
          Dims(shifts), Dims(dims));
  if (dims.empty()) return reshape(roll(flatten(x), shifts, 0), x.shape());
  Tensor y = x;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = raw::axis_of(x.shape(), wrap_dim("roll", dims[i], x.shape())).size;
    // A negative bound counts from the end, so this cut serves both directions.
    const int64_t cut = size == 0 ? 0 : -(shifts[i] % size);
    y = cut == 0 ? y.clone() : apply(Roll{dims[i], cut}, {y});
  }
  return y;
}

}  // namespace spool
