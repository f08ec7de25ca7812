#include "batch/packing.hpp"

#include <algorithm>
#include <numeric>

#include "spool/autograd.hpp"

namespace spool::nn {

Packing::Packing(std::vector<int64_t> sequence_lengths)
    : lengths(std::move(sequence_lengths)), sorted(lengths.size()), unsorted(lengths.size()) {
  std::iota(sorted.begin(), sorted.end(), 0);
  std::sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) {
    return std::pair(lengths[b], a) < std::pair(lengths[a], b);
  });
  for (int64_t place = 0; place < size(); ++place) unsorted[sorted[place]] = place;
  in_order = std::is_sorted(sorted.begin(), sorted.end());

  for (int64_t active = size(); active > 0; --active) {
    while (longest() < lengths[sorted[active - 1]]) {
      batch_sizes.push_back(active);
      step_starts.push_back(tokens);
      tokens += active;
    }
  }
}

Tensor Packing::index(const std::function<int64_t(int64_t, int64_t)>& f) const {
  std::vector<int64_t> values;
  values.reserve(tokens);
  for (int64_t step = 0; step < longest(); ++step) {
    for (int64_t place = 0; place < batch_sizes[step]; ++place)
      values.push_back(f(sorted[place], step));
  }
  return tensor(values);
}

Tensor Packing::rows_by_sequence() const {
  std::vector<int64_t> rows;
  rows.reserve(tokens);
  for (int64_t sequence = 0; sequence < size(); ++sequence) {
    for (int64_t step = 0; step < lengths[sequence]; ++step) rows.push_back(token(sequence, step));
  }
  return tensor(rows);
}

Tensor Packing::sort(const Tensor& x, int64_t dim) const {
  return in_order ? x : index_select(x, dim, tensor(sorted));
}

Tensor Packing::unsort(const Tensor& x, int64_t dim) const {
  return in_order ? x : index_select(x, dim, tensor(unsorted));
}

PackedSequence Packing::pack(const PaddedBatch& batch) {
  const Tensor cells = flatten(batch.data_, 0, 1);
  const bool already_packed = !batch.batch_first() && batch.packing_->tokens == cells.size(0);
  return {batch.packing_, already_packed ? cells : index_select(cells, 0, batch.cells_)};
}

PaddedBatch Packing::pad(const PaddedBatch& model, const Tensor& tokens, Scalar padding) {
  const Dims grid = model.data_.shape().first(2);
  const Dims token_shape = tokens.shape().from(1);
  Tensor cells = tokens;
  if (model.batch_first() || tokens.size(0) != grid.product()) {
    const Tensor background =
        expand(full({}, padding, tokens.dtype()), Dims{grid.product()}.followed_by(token_shape));
    cells = index_copy(background, 0, model.cells_, tokens);
  }
  return model.with_data(reshape(cells, grid.followed_by(token_shape)));
}

void require_lengths_of(const char* op, const Tensor& rows, const std::vector<int64_t>& lengths) {
  require(rows.dim() > 0, "{}: expected [tokens, ...] data, got a 0-dim tensor", op);
  int64_t total = 0;
  for (size_t row = 0; row < lengths.size(); ++row) {
    require(lengths[row] >= 0 && lengths[row] <= rows.size(0),
            "{}: row {} has length {}, but there are {} tokens", op, row, lengths[row],
            rows.size(0));
    total += lengths[row];
  }
  require(total == rows.size(0), "{}: the lengths add up to {}, but there are {} tokens", op, total,
          rows.size(0));
}

void require_same_lengths(const char* op, const std::vector<int64_t>& a,
                          const std::vector<int64_t>& b) {
  require(a.size() == b.size(), "{}: the batches hold {} and {} sequences", op, a.size(), b.size());
  for (size_t row = 0; row < a.size(); ++row) {
    require(a[row] == b[row], "{}: the batches must have equal lengths, but row {} has {} and {}",
            op, row, a[row], b[row]);
  }
}

bool is_single_sequence(const AnyInput& input) {
  const Tensor* bare = std::get_if<Tensor>(&input);
  return bare != nullptr && bare->dim() <= 2;
}

bool is_same(const AnyInput& a, const AnyInput& b) {
  if (a.index() != b.index() || !data_of(a).is(data_of(b))) return false;
  if (const auto* packed = std::get_if<PackedSequence>(&a))
    return packed->lengths() == std::get<PackedSequence>(b).lengths();
  const auto* x = std::get_if<PaddedBatch>(&a);
  const auto* y = std::get_if<PaddedBatch>(&b);
  return x == nullptr || (x->lengths() == y->lengths() && x->batch_first() == y->batch_first() &&
                          x->padding_side() == y->padding_side());
}

Tensor as_keep_mask(const char* op, const Tensor& mask) {
  require(!is_floating(mask.dtype()),
          "{}: a mask must be Bool or Int64, where true or 1 keeps; got {}. Attention takes added "
          "scores as .bias",
          op, mask.dtype());
  if (mask.dtype() == DType::Int64)
    require(all((mask == 0) | (mask == 1)).item<bool>(), "{}: an Int64 mask may hold only 0 and 1",
            op);
  return mask.to(DType::Bool);
}

Tensor kept_tokens(const char* op, const AnyInput& input, const Tensor& keep, bool batch_first) {
  const bool flat = std::holds_alternative<PackedSequence>(input) || is_single_sequence(input);
  const Dims grid = data_of(input).shape().first(flat ? 1 : 2);
  require(keep.shape() == grid, "{}: keep must be laid out like the tokens, as {}, got {}", op,
          grid, keep.shape());
  Tensor flags = as_keep_mask(op, keep);
  if (flat) return flags;
  const auto* padded = std::get_if<PaddedBatch>(&input);
  return Packing::pack(padded != nullptr ? padded->with_data(flags)
                                         : without_padding(flags, batch_first))
      .data();
}

Tensor beside(const Tensor& rows, Tensor column) {
  while (column.dim() < rows.dim()) column = unsqueeze(column, -1);
  return column;
}

}  // namespace spool::nn
