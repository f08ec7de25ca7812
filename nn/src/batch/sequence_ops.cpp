#include "spool/nn/sequence_ops.hpp"

#include "batch/packing.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

/// One token of each sequence that has any: the one at `step_of(length)`.
Tensor one_step(const AnyInput& input, const TimeOptions& options, int64_t (*step_of)(int64_t)) {
  const PackedSequence batch = to_packed(input, options.batch_first);
  const Packing& packing = Packing::of(batch);
  std::vector<int64_t> sequences;
  std::vector<int64_t> tokens;
  for (int64_t sequence = 0; sequence < packing.size(); ++sequence) {
    if (packing.lengths[sequence] == 0) continue;
    sequences.push_back(sequence);
    tokens.push_back(packing.token(sequence, step_of(packing.lengths[sequence])));
  }
  Tensor rows = index_select(batch.data(), 0, tensor(tokens));
  if (rows.size(0) < packing.size()) {
    rows = index_copy(zeros(rows.shape().with(0, packing.size()), rows.dtype()), 0,
                      tensor(sequences), rows);
  }
  return is_single_sequence(input) ? rows[0] : rows;
}

}  // namespace

Tensor last_step(const AnyInput& input, const TimeOptions& options) {
  return one_step(input, options, [](int64_t length) { return length - 1; });
}

}  // namespace spool::nn
