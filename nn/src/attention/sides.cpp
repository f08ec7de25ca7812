#include "attention/sides.hpp"

#include "batch/inputs.hpp"
#include "fused/attention.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

/// Each row's place in a flattened `[batch, steps]` grid.
Tensor cells_of(const AttentionSide& side) {
  std::vector<int64_t> cells(side.rows.size());
  auto row = side.rows.begin();
  for (int64_t i = 0; i < std::ssize(side.lengths); ++i) {
    for (int64_t step = 0; step < side.lengths[i]; ++step)
      cells[*row++] = i * side.steps + side.offsets[i] + step;
  }
  return tensor(cells);
}

}  // namespace

Sequences::Sequences(const AnyInput& input, bool batch_first, const Tensor& keep)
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
  const Tensor flags = kept_tokens("attention", input, keep, batch_first);
  kept = reshape(
      index_copy(zeros({packing.size() * side.steps}, DType::Bool), 0, cells_of(side), flags),
      {packing.size(), 1, 1, side.steps});
  packed = packed.with_data(where(beside(packed.data(), flags), packed.data(), 0));
}

Tensor Sequences::mask(const Tensor& given, int64_t heads) const {
  if (!given.defined()) return kept;
  const Tensor grid = as_grid(as_keep_mask("attention", given), packed.size(), heads);
  return kept.defined() ? grid & kept : grid;
}

Tensor value_rows(const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first) {
  const PackedSequence values = is_same(key, value) ? keys.packed : to_packed(value, {batch_first});
  require_same_lengths("attention's keys and values", keys.packed.lengths(), values.lengths());
  return values.data();
}

Tensor as_grid(const Tensor& grid, int64_t batch, int64_t heads) {
  if (!grid.defined() || grid.dim() > 3) return grid;
  if (grid.dim() < 3) return as_grid(unsqueeze(grid, 0), batch, heads);
  return grid.size(0) == batch * heads
             ? reshape(grid, Dims{batch, heads}.followed_by(grid.shape().from(1)))
             : unsqueeze(grid, 1);
}

Tensor only_seen(const Tensor& rows, const AttentionSide& keys, const Tensor& mask) {
  const auto fits = [&](int64_t dim, int64_t size) {
    return mask.size(dim) == 1 || mask.size(dim) == size;
  };
  const auto batch = std::ssize(keys.lengths);
  if (!mask.defined() || mask.dim() != 4 || !fits(0, batch) || !fits(3, keys.steps))
    return rows;  // the primitive refuses it
  const Tensor seen =
      index_select(flatten(expand(any(mask, {1, 2}), {batch, keys.steps})), 0, cells_of(keys));
  return all(seen) ? rows : where(beside(rows, seen), rows, 0);
}

AttentionPlan plan_of(AttentionSide queries, AttentionSide keys, double scale, bool is_causal,
                      double dropout) {
  return {
      std::move(queries), std::move(keys), scale,
      is_causal,          dropout,         Generator(dropout > 0 ? current_generator().next() : 0)};
}

}  // namespace spool::nn
