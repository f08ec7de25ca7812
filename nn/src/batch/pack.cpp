#include "spool/nn/pack.hpp"

#include <numeric>

#include "batch/inputs.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

PackedSequence pack_list(const char* op, const std::vector<Tensor>& sequences) {
  require(!sequences.empty(), "{}: expected at least one sequence", op);
  const Tensor& first = sequences[0];
  std::vector<int64_t> lengths;
  for (const Tensor& sequence : sequences) {
    require(sequence.dim() > 0, "{}: sequence {} is a 0-dim tensor, but must be [steps, ...]", op,
            lengths.size());
    require(
        sequence.dtype() == first.dtype() && sequence.shape().from(1) == first.shape().from(1),
        "{}: sequences may differ only in length, but sequence 0 is {} {} and sequence {} is {} {}",
        op, first.dtype(), first.shape(), lengths.size(), sequence.dtype(), sequence.shape());
    lengths.push_back(sequence.size(0));
  }
  return pack_rows(cat(sequences), lengths);
}

PackedSequence checked_order(const char* op, PackedSequence batch, bool enforce_sorted) {
  const std::vector<int64_t>& lengths = batch.lengths();
  for (size_t row = 1; enforce_sorted && row < lengths.size(); ++row) {
    require(lengths[row] <= lengths[row - 1],
            "{}: enforce_sorted is set, but row {} has length {} after one of {}", op, row,
            lengths[row], lengths[row - 1]);
  }
  return batch;
}

/// Whether a result shares memory with its input must not depend on the lengths.
Tensor apart(const PaddedBatch& padded, const Tensor& tokens) {
  return Packing::is_packed_already(padded) ? tokens.clone() : tokens;
}

}  // namespace

PackedSequence pack_rows(const Tensor& rows, const std::vector<int64_t>& lengths) {
  require_lengths_of("pack_rows", rows, lengths);
  std::vector<int64_t> starts(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
  const PackedSequence frame(rows, lengths);
  const Tensor order = Packing::of(frame).index(
      [&](int64_t sequence, int64_t step) { return starts[sequence] + step; });
  return frame.with_data(index_select(rows, 0, order));
}

Tensor unpack_rows(const PackedSequence& batch) {
  return index_select(batch.data(), 0, Packing::of(batch).rows_by_sequence());
}

PaddedBatch pad_sequence(const std::vector<Tensor>& sequences, const PadOptions& options) {
  return pad_packed_sequence(pack_list("pad_sequence", sequences),
                             {.batch_first = options.batch_first,
                              .padding_value = options.padding_value,
                              .padding_side = options.padding_side});
}

PaddedBatch pad_packed_sequence(const PackedSequence& batch, const PadPackedOptions& options) {
  const int64_t longest = Packing::of(batch).longest();
  const int64_t steps = options.total_length.value_or(longest);
  require(steps >= longest,
          "pad_packed_sequence: total_length {} is less than the longest sequence's {}", steps,
          longest);
  const Dims grid = options.batch_first ? Dims{batch.size(), steps} : Dims{steps, batch.size()};
  const PaddedBatch frame(expand(zeros({}), grid), batch.lengths(),
                          {options.batch_first, options.padding_side});
  return Packing::pad(frame, apart(frame, batch.data()), options.padding_value);
}

PackedSequence pack_sequence(const std::vector<Tensor>& sequences, const PackOptions& options) {
  return checked_order("pack_sequence", pack_list("pack_sequence", sequences),
                       options.enforce_sorted);
}

PackedSequence pack_padded_sequence(const PaddedBatch& batch) {
  const PackedSequence packed = Packing::pack(batch);
  return packed.with_data(apart(batch, packed.data()));
}

PackedSequence pack_padded_sequence(const Tensor& padded, const std::vector<int64_t>& lengths,
                                    const PackPaddedOptions& options) {
  const PaddedBatch batch(padded, lengths, {options.batch_first, options.padding_side});
  return checked_order("pack_padded_sequence", pack_padded_sequence(batch), options.enforce_sorted);
}

std::vector<Tensor> unpack_sequence(const PackedSequence& batch) {
  return split(unpack_rows(batch), batch.lengths());
}

std::vector<Tensor> unpad_sequence(const PaddedBatch& batch) {
  return unpack_sequence(Packing::pack(batch));
}

std::vector<Tensor> unpad_sequence(const Tensor& padded, const std::vector<int64_t>& lengths,
                                   const PaddedLayout& layout) {
  return unpad_sequence(PaddedBatch(padded, lengths, layout));
}

}  // namespace spool::nn
