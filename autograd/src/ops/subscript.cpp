// Reading `x[…]`: views for positions and slices, and then one `index_select` for all the tensors.
#include "ops/subscript.hpp"

namespace spool {
namespace {

using indexing::Index;

/// Checks positions along a dim of that size, and counts the negative ones from its end.
struct FromFront {
  static constexpr auto name = "index";
  int64_t size;
  bool operator==(const FromFront&) const = default;

  Layout shape(Inputs x) const { return like(x[0]); }
  void check(Inputs x) const {
    for (const int64_t at : x[0].values<int64_t>())
      require(at >= -size && at < size, "x[…]: index {} is out of range for size {}", at, size);
  }
  Tensor compute(Forward& f) const {
    Tensor positions = f.empty();
    int64_t* next = out(positions);
    for (const int64_t at : f[0].values<int64_t>()) *next++ = at < 0 ? at + size : at;
    return positions;
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size()};
  }
  void settings(autograd::Settings& list) const { list.add("size", size); }
};

int64_t dims_taken_by(const Index& index) {
  if (index.kind == Index::Kind::NewDim || index.kind == Index::Kind::Rest) return 0;
  const bool is_mask = index.kind == Index::Kind::Picks && index.picks.dtype() == DType::Bool;
  return is_mask ? index.picks.dim() : 1;
}

/// Applies indices from left to right, to a tensor and to the window that describes the result.
class Subscript {
 public:
  Subscript(const Tensor& x, Part& part)
      : whole_(x), view_(x), part_(part), window_(part.window.view) {}

  Tensor read(std::span<const Index> indices) {
    int64_t untouched = view_.dim(), ellipses = 0;
    for (const Index& index : indices) {
      untouched -= dims_taken_by(index);
      ellipses += index.kind == Index::Kind::Rest ? 1 : 0;
    }
    require(untouched >= 0, "x[…]: {} dims are indexed, but the shape is {}",
            view_.dim() - untouched, peek(view_).shape);
    require(ellipses <= 1, "x[…]: only one index may be an Ellipsis");
    for (const Index& index : indices) {
      switch (index.kind) {
        case Index::Kind::Position: take(index.slice.start); break;
        case Index::Kind::Range: narrow(index.slice); break;
        case Index::Kind::NewDim: add_dim(); break;
        case Index::Kind::Rest: dim_ += untouched; break;
        case Index::Kind::Picks: pick(index.picks); break;
      }
    }
    window_.shape = peek(view_).shape;
    return picked_.empty() ? std::move(view_) : gathered();
  }

 private:
  int64_t size() const { return peek(view_).shape[dim_]; }

  void take(int64_t position) {
    require(position >= -size() && position < size(),
            "x[…]: index {} is out of range for size {}, in shape {}", position, size(),
            peek(whole_).shape);
    window_.offset += (position < 0 ? position + size() : position) * window_.strides[dim_];
    window_.strides = window_.strides.first(dim_).followed_by(window_.strides.from(dim_ + 1));
    view_ = select(view_, dim_, position);
  }

  void narrow(const indexing::Slice& range) {
    const int64_t start = range.start < 0 ? range.start + size() : range.start;
    window_.offset += std::clamp<int64_t>(start, 0, size()) * window_.strides[dim_];
    view_ = slice(view_, dim_, range.start, range.stop, range.step);
    if (size() > 1) window_.strides[dim_] *= range.step;
    ++dim_;
  }

  void add_dim() {
    const Dims& strides = window_.strides;
    window_.strides = strides.first(dim_).followed_by({0}).followed_by(strides.from(dim_));
    view_ = unsqueeze(view_, dim_++);
  }

  void pick(const Tensor& index) {
    if (index.dtype() == DType::Bool) return pick_where(index);
    require(index.dtype() == DType::Int64,
            "x[…]: a tensor as an index must be Int64 or Bool, got {}; convert it with .to()",
            index.dtype());
    if (index.dim() == 0) return take(index.item<int64_t>());
    pick_from({size()}, apply(FromFront{size()}, {index}));
  }

  void pick_where(const Tensor& mask) {
    if (mask.dim() == 0) {
      add_dim();
      --dim_;
    }
    const Dims sizes = with_a_dim(mask).shape();
    require(view_.shape().from(dim_).first(sizes.size()) == sizes,
            "x[…]: a mask of shape {} does not match shape {} from dim {} on; masked_fill and "
            "where broadcast a mask",
            sizes, view_.shape(), dim_);
    pick_from(sizes, raw::true_positions(mask));
  }

  /// `positions` count through the next dims, which have these sizes.
  void pick_from(const Dims& sizes, const Tensor& positions) {
    Tensor& picks = part_.picks;
    if (picks.defined()) raw::broadcast_shape("x[…]", picks.shape(), positions.shape());
    picks = picks.defined() ? picks * sizes.product() + positions : positions;
    for (size_t i = 0; i < sizes.size(); ++i) picked_.push_back(dim_++);
  }

  /// The picks' dims stand where the picked dims stood, or first if those were not neighbours.
  Tensor gathered() {
    const int64_t count = std::ssize(picked_);
    const int64_t first = picked_.back() - picked_[0] < count ? picked_[0] : 0;
    if (picked_.back() - first >= count) {
      Dims order = picked_;
      for (int64_t dim = 0; dim < view_.dim(); ++dim) {
        if (std::ranges::count(picked_, dim) == 0) order.push_back(dim);
      }
      const Dims strides = window_.strides;
      for (size_t i = 0; i < order.size(); ++i) window_.strides[i] = strides[order[i]];
      view_ = permute(view_, order);
      window_.shape = view_.shape();
    }
    part_.window.first = first;
    part_.window.count = count;
    const Dims& shape = window_.shape;
    return reshape(
        index_select(flatten(view_, first, first + count - 1), first, flatten(part_.picks)),
        shape.first(first).followed_by(part_.picks.shape()).followed_by(shape.from(first + count)));
  }

  const Tensor& whole_;
  Tensor view_;
  Part& part_;
  raw::View& window_;
  /// The next dim of `view_` to index.
  int64_t dim_ = 0;
  Dims picked_;
};

/// `x[…]`. At first, `part` says where `x` itself lies.
Tensor subscript(const Tensor& x, std::span<const Index> indices, std::unique_ptr<Part> part) {
  Tensor result = Subscript(x, *part).read(indices);
  if (result.is(x)) {  // a part must be a tensor of its own, even if it is all of `x`
    Dims same;
    while (std::ssize(same) < x.dim()) same.push_back(std::ssize(same));
    result = permute(x, same);
  }
  peek(result).origin = std::move(part);
  return result;
}

Tensor subscript(const Tensor& x, std::span<const Index> indices) {
  auto whole = std::make_unique<Part>();
  whole->base = TensorImpl::pointer(x);
  whole->window.view.strides = row_major_strides(peek(x).shape);
  return subscript(x, indices, std::move(whole));
}

/// In `x[i][j]`, the result is a part of `x`, and the view in between is let go.
Tensor subscript_of_temporary(Tensor& x, std::span<const Index> indices) {
  const Part* outer = part_of(x);
  if (outer == nullptr || outer->picks.defined() || !base_of(x).defined())
    return subscript(x, indices);
  Tensor result = subscript(x, indices, std::make_unique<Part>(*outer));
  x = {};
  return result;
}

}  // namespace

Tensor base_of(const Tensor& part) {
  const Part& where = *part_of(part);
  Tensor base(where.base.lock());
  const bool has_moved_on =
      base.defined() && !where.picks.defined() && peek(base).storage != peek(part).storage;
  return has_moved_on ? Tensor{} : base;
}

Index::Index(const std::vector<int64_t>& positions) : Index(tensor(positions)) {}

Tensor Tensor::operator[](const Index& index) const& { return subscript(*this, {&index, 1}); }
Tensor Tensor::operator[](std::initializer_list<Index> indices) const& {
  return subscript(*this, indices);
}
Tensor Tensor::operator[](const Index& index) && {
  return subscript_of_temporary(*this, {&index, 1});
}
Tensor Tensor::operator[](std::initializer_list<Index> indices) && {
  return subscript_of_temporary(*this, indices);
}
Tensor detail::RowIterator::operator*() const { return (*rows)[at]; }
Tensor Tensor::index(const std::vector<Index>& indices) const { return subscript(*this, indices); }

}  // namespace spool
