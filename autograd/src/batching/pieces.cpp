#include "batching/pieces.hpp"

#include <algorithm>
#include <cstring>

#include "ops/support.hpp"

namespace spool::batching {
namespace {

struct Join {
  const char* name;
  Pieces::Piece first;
  /// All of them, if there are several.
  std::shared_ptr<const std::vector<Pieces::Piece>> all;

  Gradients derivative(const Backward& b) const {
    const bool is_partial = b.sums() != nullptr && b.sums()[0].is_partial();
    const std::vector<Stretch> reached =
        is_partial ? b.sums()[0].reached() : std::vector<Stretch>();
    const Tensor gradient = b.grad().contiguous();
    Gradients shares(b.inputs());
    std::vector<Stretch> own;
    auto next = reached.begin();
    for (int64_t i = 0, begin = 0, end = 0; i < std::ssize(shares); ++i, begin = end) {
      const auto [start, numel, repeats] = all ? (*all)[i] : first;
      end = begin + numel * repeats;
      own.clear();
      while (next != reached.end() && next->end <= begin) ++next;
      for (auto at = next; at != reached.end() && at->begin < end; ++at)
        own.push_back(
            {start + std::max(at->begin, begin) - begin, start + std::min(at->end, end) - begin});
      if (!b.needs(i) || (is_partial && own.empty())) continue;
      shares[i] =
          Gradient::elements(repeats == 1 ? stretch_of(gradient, begin, {numel})
                                          : sum(stretch_of(gradient, begin, {repeats, numel}), 0),
                             start);
      if (is_partial && repeats == 1) set_reach(shares[i], own);
    }
    return shares;
  }
  std::string formula(size_t /*input*/) const {
    return "Each piece's gradient goes back to where it was read.";
  }

  static Tensor stretch_of(const Tensor& whole, int64_t start, const Dims& shape) {
    const int64_t numel = shape.product();
    if (shape.size() == 1 && numel == impl(whole).numel) return whole;
    if (!is_grad_enabled()) return raw::view(whole, {shape, row_major_strides(shape), start});
    Pieces piece;
    piece.add(whole, start, numel);
    return piece.joined(shape);
  }
};

struct Split {
  static constexpr auto name = "split";
  std::vector<int64_t> starts;

  Gradients derivative(const Backward& b) const {
    // The gaps between the parts that were reached are filled with zeros.
    const Tensor zero = zeros({}, b.entry()->inputs[0].dtype);
    Pieces pieces;
    std::vector<Stretch> reached;
    for (size_t i = 0; i < starts.size(); ++i) {
      if (!b.has_grad(i)) continue;
      const int64_t gap = reached.empty() ? 0 : starts[i] - reached.back().end;
      if (gap > 0) pieces.add(zero, 0, 1, gap);
      if (gap > 0 || reached.empty()) reached.push_back({starts[i], starts[i]});
      pieces.add(b.grad(i), 0, b.grad(i).numel());
      reached.back().end += b.grad(i).numel();
    }
    Gradients shares{Gradient::elements(pieces.joined({reached.back().end - reached[0].begin}),
                                        reached[0].begin)};
    set_reach(shares[0], reached);
    return shares;
  }
  std::string formula(size_t /*input*/) const {
    return "Each sample's gradient goes to its own rows.";
  }
};

}  // namespace

void Pieces::add(const Tensor& whole, int64_t start, int64_t numel, int64_t repeats) {
  if (numel == 0) return;
  if (!pieces_.empty() && whole.is(wholes_.back())) {
    Piece& last = pieces_.back();
    if (last.repeats == 1 && repeats == 1 && last.start + last.numel == start)
      return void(last.numel += numel);
    if (last.start == start && last.numel == numel) return void(last.repeats += repeats);
  }
  wholes_.emplace_back(whole);
  pieces_.push_back({start, numel, repeats});
}

void Pieces::clear() {
  wholes_.clear();
  pieces_.clear();
}

Tensor Pieces::joined(const Dims& shape) const {
  const TensorImpl& first = impl(wholes_[0]);
  const bool is_view = pieces_.size() == 1 && pieces_[0].repeats == 1 && first.contiguous;
  if (is_view && first.shape == shape) return wholes_[0];
  return recorded(is_view ? "part" : "join", shape, is_view);
}

Tensor Pieces::copied(const char* name, const Dims& shape) const {
  return recorded(name, shape, false);
}

Tensor Pieces::recorded(const char* name, const Dims& shape, bool is_view) const {
  detail::Recorder recorder(name, std::span(wholes_), Author::Spool);
  Tensor result;
  if (is_view) {
    result = raw::view(wholes_[0], {shape, row_major_strides(shape), pieces_[0].start});
  } else {
    TensorImpl& t = impl(result = empty(shape, impl(wholes_[0]).dtype));
    const int64_t size = element_size(t.dtype);
    std::byte* next = t.data;
    for (size_t i = 0; const auto& [start, numel, repeats] : pieces_) {
      const Tensor& whole = wholes_[i++];
      const Tensor copy = impl(whole).contiguous ? Tensor{} : raw::clone(whole);
      const std::byte* const from = impl(copy.defined() ? copy : whole).data + start * size;
      for (int64_t k = 0; k < repeats; ++k) next = std::copy_n(from, numel * size, next);
    }
  }
  const bool lists_pieces = recorder.recording() && pieces_.size() > 1;
  const Join op{name, pieces_[0],
                lists_pieces ? std::make_shared<std::vector<Piece>>(pieces_) : nullptr};
  recorder.finish(Op(op, Author::Spool), {&result, 1});
  return result;
}

std::vector<Tensor> split_off(const Tensor& whole, std::span<const Part> parts) {
  detail::Recorder recorder(Split::name, {whole}, Author::Spool);
  const TensorImpl& from = impl(whole);
  const int64_t size = element_size(from.dtype);
  Split op;
  std::vector<Tensor> copies;
  copies.reserve(parts.size());
  for (const auto& [start, shape] : parts) {
    const TensorImpl& to = impl(copies.emplace_back(empty(*shape, from.dtype)));
    std::copy_n(from.data + start * size, to.numel * size, to.data);
    if (recorder.recording()) op.starts.push_back(start);
  }
  recorder.finish(Op(std::move(op), Author::Spool), copies);
  return copies;
}

}  // namespace spool::batching
