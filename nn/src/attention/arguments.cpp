#include "attention/arguments.hpp"

#include "batch/inputs.hpp"
#include "fused/attention.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

/// Each row's element of `grid`, which broadcasts to `[batch, steps]`. It is not expanded, since
/// that would take as much memory as padding.
Tensor at_each_row(const Tensor& grid, const SequenceRows& side) {
  const int64_t sequence_stride = grid.size(0) == 1 ? 0 : grid.size(1);
  const int64_t step_stride = grid.size(1) == 1 ? 0 : 1;
  std::vector<int64_t> places(side.rows.size());
  auto row = side.rows.begin();
  for (int64_t i = 0; i < std::ssize(side.lengths); ++i) {
    for (int64_t step = 0; step < side.lengths[i]; ++step)
      places[*row++] = i * sequence_stride + (side.offsets[i] + step) * step_stride;
  }
  return index_select(flatten(grid), 0, tensor(places));
}

}  // namespace

Sequences::Sequences(const char* op, const AnyInput& input, bool batch_first, const Tensor& keep)
    : packed(to_packed(input, {batch_first})) {
  const Packing& packing = Packing::of(packed);
  side = {packing.rows_by_sequence().to_vector<int64_t>(), packing.lengths,
          std::vector<int64_t>(packing.size()), packing.longest()};
  if (const auto* padded = std::get_if<PaddedBatch>(&input)) {
    side.steps = padded->data().size(padded->batch_first() ? 1 : 0);
    for (int64_t i = 0; i < packing.size() && padded->padding_side() == Side::Left; ++i)
      side.offsets[i] = side.steps - side.lengths[i];
  }
  if (!keep.defined()) return;
  kept = kept_tokens(op, input, keep, batch_first);
  packed = packed.with_data(where(beside(packed.data(), kept), packed.data(), 0));
}

Tensor value_rows(const char* op, const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first) {
  const PackedSequence values = is_same(key, value) ? keys.packed : to_packed(value, {batch_first});
  require_same_lengths(fmt::format("{}'s keys and values", op).c_str(), keys.packed.lengths(),
                       values.lengths());
  return values.data();
}

Tensor as_grid(const Tensor& grid, int64_t batch, int64_t heads) {
  if (!grid.defined() || grid.dim() > 3) return grid;
  if (grid.dim() < 3) return as_grid(unsqueeze(grid, 0), batch, heads);
  return grid.size(0) == batch * heads
             ? reshape(grid, Dims{batch, heads}.followed_by(grid.shape().from(1)))
             : unsqueeze(grid, 1);
}

void refuse_inverted_causal_mask(const char* op, const Tensor& mask) {
  if (!mask.defined() || mask.dtype() != DType::Bool || mask.dim() < 2 || mask.numel() == 0) return;
  const int64_t queries = mask.size(-2);
  const int64_t past = mask.size(-1) - queries;  // keys before the first query
  if (queries < 2 || past < 0 || any(select(select(mask, -1, -1), -1, -1))) return;
  const Tensor ahead = arange(past + queries) - unsqueeze(arange(queries) + past, 1);
  const bool inverted = all((mask == (ahead > 0)) | (ahead < 0)) && !all(mask | (ahead == 0));
  require(!inverted,
          "{}: this attn_mask shows each token the future, and hides the token itself. True keeps "
          "here, where in PyTorch it hides, so pass .is_causal = true, or ~mask. If you do mean "
          "it, give it as Int64",
          op);
}

Tensor as_pair_mask(const char* op, const Tensor& mask) {
  return mask.defined() ? as_keep_mask(op, mask) : mask;
}

Tensor shown_keys(const Tensor& mask) {
  return any_query(mask.dim() < 2 ? reshape(mask, {1, mask.numel()}) : mask);
}

std::array<Tensor, 2> only_seen(std::array<Tensor, 2> rows, const SequenceRows& keys,
                                const Tensor& mask, const Tensor& keep) {
  const auto fits = [&](int64_t dim, int64_t size) {
    return mask.size(dim) == 1 || mask.size(dim) == size;
  };
  const auto batch = std::ssize(keys.lengths);
  if (mask.defined() && (mask.dim() != 4 || !fits(0, batch) || !fits(3, keys.steps)))
    return rows;  // the primitive refuses it
  Tensor seen = keep;
  if (mask.defined()) {
    const Tensor shown = at_each_row(any(shown_keys(mask), {1, 2}), keys);
    seen = keep.defined() ? shown & keep : shown;
  }
  if (!seen.defined() || all(seen)) return rows;
  for (Tensor& part : rows) part = where(beside(part, seen), part, 0);
  return rows;
}

AttentionPlan plan_of(const char* op, SequenceRows queries, SequenceRows keys, double scale,
                      bool is_causal, double dropout, std::optional<int64_t> window) {
  return {.queries = std::move(queries),
          .keys = std::move(keys),
          .scale = scale,
          .is_causal = is_causal,
          .dropout = dropout,
          .draws = Generator(dropout > 0 ? current_generator().next() : 0),
          .op = op,
          .window = window};
}

}  // namespace spool::nn
