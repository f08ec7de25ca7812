#include "loss/terms.hpp"

#include "batch/inputs.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

Terms::Terms(const char* op, Kind kind, const AnyInput& input, const AnyInput& target,
             const Tensor& keep)
    : op_(op), frame_(std::holds_alternative<Tensor>(input) ? target : input) {
  const Tensor x = real_rows("input", input);
  const Tensor y = real_rows("target", target);
  const auto* packed = std::get_if<PackedSequence>(&frame_);
  const bool bare_input = std::holds_alternative<Tensor>(input);
  require(packed == nullptr || packed->size() <= 1 ||
              (!bare_input && !std::holds_alternative<Tensor>(target)),
          "{0}: the {1} is a bare tensor beside a packed batch, whose tokens lie step after step, "
          "and not sequence after sequence. Make the {1} with pack_sequence, or if it is in packed "
          "order already, pass the batch's data()",
          op, bare_input ? "input" : "target");
  const bool rows = kind == Kind::ClassRow;
  require(!rows || x.dim() > (std::holds_alternative<Tensor>(frame_) ? 0 : 1),
          "{}: the input has no dim for the classes", op);
  shape_ = rows ? x.shape().first(x.dim() - 1) : x.shape();
  const Dims expected = is_floating(y.dtype()) ? x.shape() : shape_;
  require(y.shape() == expected, "{}: an input of shape {} needs a{} target of shape {}, got {}{}",
          op, x.shape(), is_floating(y.dtype()) ? " float" : "n integer", expected, y.shape(),
          rows ? "; classes lie along the last dim, and class indices are Int64" : "");
  if (keep.defined()) {
    const Tensor mask = as_keep_mask(op, keep);
    const auto* padded = std::get_if<PaddedBatch>(&target);
    const bool like_target = padded != nullptr && std::holds_alternative<PackedSequence>(input) &&
                             mask.shape().first(2) == padded->data().shape().first(2);
    kept_ = kept_positions(
        real_rows("keep mask", like_target ? AnyInput(padded->with_data(mask)) : mask));
  }
  input_ = pick(x);
  target_ = pick(y);
}

Tensor Terms::real_rows(const char* role, const AnyInput& value) const {
  if (std::holds_alternative<Tensor>(frame_)) return std::get<Tensor>(value);
  const auto* padded = std::get_if<PaddedBatch>(&frame_);
  const auto* packed = std::get_if<PackedSequence>(&frame_);
  if (const Tensor* bare = std::get_if<Tensor>(&value)) {
    const Dims grid =
        padded != nullptr ? padded->data().shape().first(2) : packed->data().shape().first(1);
    require(bare->shape().first(grid.size()) == grid,
            "{}: the {} has shape {}, but the batch beside it is laid out as {}; for one label a "
            "sequence, pool the batch first",
            op_, role, bare->shape(), grid);
    return padded != nullptr ? Packing::pack(padded->with_data(*bare)).data() : *bare;
  }
  const PackedSequence rows = to_packed(value);
  require_same_lengths(op_, padded != nullptr ? padded->lengths() : packed->lengths(),
                       rows.lengths());
  return rows.data();
}

Tensor Terms::kept_positions(const Tensor& keep) const {
  Dims widened = keep.shape();
  require(widened == shape_.first(widened.size()),
          "{}: keep must have the shape {} or its leading dims, got {}", op_, shape_, widened);
  while (widened.size() < shape_.size()) widened.push_back(1);
  return masked_select(arange(shape_.product()), flatten(expand(reshape(keep, widened), shape_)));
}

Tensor Terms::pick(const Tensor& rows) const {
  const Tensor flat =
      reshape(rows, Dims{shape_.product()}.followed_by(rows.shape().from(shape_.size())));
  return kept_.defined() ? index_select(flat, 0, kept_) : flat;
}

Tensor Terms::spread(const Tensor& losses) const {
  const Tensor flat = kept_.defined()
                          ? index_copy(zeros({shape_.product()}, losses.dtype()), 0, kept_, losses)
                          : losses;
  const auto* padded = std::get_if<PaddedBatch>(&frame_);
  return padded != nullptr ? Packing::pad(*padded, reshape(flat, shape_), 0).data()
                           : reshape(flat, shape_);
}

int64_t Terms::batch_size() const {
  if (const auto* padded = std::get_if<PaddedBatch>(&frame_)) return padded->size();
  if (const auto* packed = std::get_if<PackedSequence>(&frame_)) return packed->size();
  return shape_.empty() ? 1 : shape_[0];
}

Tensor Terms::weights(const Tensor& given) const {
  const auto* padded = std::get_if<PaddedBatch>(&frame_);
  const Dims shape = padded != nullptr ? padded->data().shape() : shape_;
  bool fits = given.shape().size() <= shape.size();
  for (int64_t back = 1; fits && back <= given.dim(); ++back)
    fits = given.size(-back) == 1 || given.size(-back) == shape[shape.size() - back];
  require(fits, "{}: a weight of shape {} does not broadcast to the input's {}", op_, given.shape(),
          shape);
  return pick(real_rows("weight", expand(given.to(input_.dtype()), shape)));
}

LossParts TermLosses::parts() const {
  return {sum(losses),
          reduction == Reduction::BatchMean ? static_cast<double>(terms.batch_size()) : weight};
}

Tensor TermLosses::reduced() const {
  if (reduction == Reduction::None) return terms.spread(losses);
  return reduction == Reduction::Sum ? sum(losses) : parts().mean();
}

Tensor weighted(const Tensor& weight, const Tensor& value) {
  return weight * masked_fill(value, (weight == 0) & isinf(value), 0);
}

Tensor LossParts::mean() const {
  if (!sum.defined()) return zeros({});
  return weight == 0 ? sum * 0 : sum / weight;
}

LossParts& LossParts::operator+=(const LossParts& other) {
  if (other.sum.defined()) sum = sum.defined() ? sum + other.sum : other.sum;
  weight += other.weight;
  return *this;
}

}  // namespace spool::nn
