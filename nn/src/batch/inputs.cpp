#include "batch/inputs.hpp"

#include "spool/autograd.hpp"

namespace spool::nn {

PaddedBatch without_padding(const Tensor& x, bool batch_first) {
  const std::vector<int64_t> lengths(x.size(batch_first ? 0 : 1), x.size(batch_first ? 1 : 0));
  return {x, lengths, {.batch_first = batch_first}};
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
