#pragma once

#include <optional>

#include "spool/nn/batch.hpp"

/// @file
/// Between lists of `[steps, ...]` tensors, padded batches and packed ones. All are differentiable,
/// and take lengths in any order, 0 included.

namespace spool::nn {

struct PadOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  Side padding_side = Side::Right;
};

struct PadPackedOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  /// Pads to this many steps, and not just to the longest sequence.
  std::optional<int64_t> total_length{};
  Side padding_side = Side::Right;
};

struct PackOptions {
  /// Throws unless the longest sequence comes first.
  bool enforce_sorted = false;
};

struct PackPaddedOptions {
  bool batch_first = false;
  bool enforce_sorted = false;
  Side padding_side = Side::Right;
};

PaddedBatch pad_sequence(const std::vector<Tensor>& sequences, const PadOptions& options = {});
PaddedBatch pad_packed_sequence(const PackedSequence& batch, const PadPackedOptions& options = {});

PackedSequence pack_sequence(const std::vector<Tensor>& sequences, const PackOptions& options = {});
PackedSequence pack_padded_sequence(const PaddedBatch& batch);
PackedSequence pack_padded_sequence(const Tensor& padded, const std::vector<int64_t>& lengths,
                                    const PackPaddedOptions& options = {});

/// Groups `[tokens, ...]` rows that lie sequence after sequence, such as words into sentences.
PackedSequence pack_rows(const Tensor& rows, const std::vector<int64_t>& lengths);
/// The inverse: every token, sequence after sequence in the caller's order.
Tensor unpack_rows(const PackedSequence& batch);

std::vector<Tensor> unpack_sequence(const PackedSequence& batch);
std::vector<Tensor> unpad_sequence(const PaddedBatch& batch);
std::vector<Tensor> unpad_sequence(const Tensor& padded, const std::vector<int64_t>& lengths,
                                   const PaddedLayout& layout = {});

}  // namespace spool::nn
