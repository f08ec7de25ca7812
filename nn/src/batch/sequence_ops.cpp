#include "spool/nn/sequence_ops.hpp"

#include "batch/inputs.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/pooling.hpp"

namespace spool::nn::detail {

PackedSequence reverse(const PackedSequence& x) {
  const Packing& packing = Packing::of(x);
  const Tensor mirrored = packing.index([&](int64_t sequence, int64_t step) {
    return packing.token(sequence, packing.lengths[sequence] - 1 - step);
  });
  return x.with_data(index_select(x.data(), 0, mirrored));
}

PackedSequence softmax_over_time(const PackedSequence& x) {
  const Tensor owners = Packing::of(x).owners();
  const Tensor peaks = max_pool(x.with_data(x.data().detach()));
  const Tensor weights =
      exp(x.data() - index_select(masked_fill(peaks, isinf(peaks), 0), 0, owners));
  const Tensor totals = sum_pool(x.with_data(weights));
  return x.with_data(weights / index_select(masked_fill(totals, totals == 0, 1), 0, owners));
}

PackedSequence select_sequences(const PackedSequence& x, const std::vector<int64_t>& indices) {
  const Packing& from = Packing::of(x);
  std::vector<int64_t> lengths;
  for (const int64_t index : indices) {
    require(index >= 0 && index < from.size(),
            "select_sequences: index {} is out of range for {} sequences", index, from.size());
    lengths.push_back(from.lengths[index]);
  }
  const Tensor tokens = Packing(lengths).index(
      [&](int64_t sequence, int64_t step) { return from.token(indices[sequence], step); });
  return {index_select(x.data(), 0, tokens), lengths};
}

PackedSequence spread(const Tensor& rows, const AnyInput& over, bool batch_first) {
  const PackedSequence frame = to_packed(over, {batch_first});
  const Tensor each = is_single_sequence(over) ? unsqueeze(rows, 0) : rows;
  require(each.dim() > 0 && each.size(0) == frame.size(),
          "spread: expected a row for each of {} sequences, got shape {}", frame.size(),
          rows.shape());
  return frame.with_data(index_select(each, 0, Packing::of(frame).owners()));
}

PackedSequence cat_features(const std::vector<PackedSequence>& parts) {
  std::vector<Tensor> columns;
  for (const PackedSequence& part : parts) {
    require_same_lengths("cat_features", parts[0].lengths(), part.lengths());
    columns.push_back(part.data().dim() == 1 ? unsqueeze(part.data(), 1) : part.data());
  }
  return parts[0].with_data(cat(columns, -1));
}

}  // namespace spool::nn::detail
