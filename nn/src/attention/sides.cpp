#include "attention/sides.hpp"

#include "batch/packing.hpp"
#include "loss/cells.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {

Sequences::Sequences(const AnyInput& input, bool batch_first)
    : packed(to_packed(input, batch_first)) {
  const Packing& packing = Packing::of(packed);
  side = {packing.rows_by_sequence().to_vector<int64_t>(), packing.lengths,
          std::vector<int64_t>(packing.size()), packing.longest()};
  const auto* padded = std::get_if<PaddedBatch>(&input);
  if (padded == nullptr) return;
  side.steps = padded->data().size(padded->batch_first() ? 1 : 0);
  if (padded->padding_side() == Side::Right) return;
  for (int64_t i = 0; i < packing.size(); ++i) side.offsets[i] = side.steps - side.lengths[i];
}

Tensor value_rows(const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first) {
  const PackedSequence values = is_same(key, value) ? keys.packed : to_packed(value, batch_first);
  require_same_lengths("attention's keys and values", keys.packed.lengths(), values.lengths());
  return values.data();
}

AttentionInputs with_grids(AttentionInputs inputs, int64_t batch, const Tensor& mask,
                           const Tensor& bias) {
  const int64_t heads = inputs.query.size(1);
  const auto with_heads = [&](const Tensor& grid) {
    if (grid.dim() != 3) return grid;
    return grid.size(0) == batch * heads
               ? reshape(grid, Dims{batch, heads}.followed_by(grid.shape().from(1)))
               : unsqueeze(grid, 1);
  };
  if (mask.defined()) inputs.keep = with_heads(as_keep_mask("attention", mask));
  if (bias.defined()) inputs.bias = with_heads(bias);
  return inputs;
}

AttentionPlan plan_of(AttentionSide queries, AttentionSide keys, double scale, bool is_causal,
                      double dropout) {
  return {
      std::move(queries), std::move(keys), scale,
      is_causal,          dropout,         Generator(dropout > 0 ? current_generator().next() : 0)};
}

}  // namespace spool::nn
