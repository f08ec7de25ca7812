#pragma once

#include "batch/packing.hpp"

// What layers and losses ask of their inputs and masks, whatever their kind.
namespace spool::nn {

/// Throws in the name of `op` unless the lengths are those of `tokens` rows.
void require_lengths_of(const char* op, const Tensor& rows, const std::vector<int64_t>& lengths);

/// Throws in the name of `op` unless two batches have the same lengths.
void require_same_lengths(const char* op, const std::vector<int64_t>& a,
                          const std::vector<int64_t>& b);

/// Whether this is a bare tensor that stands for one sequence, so that results have no batch dim.
bool is_single_sequence(const AnyInput& input);

/// Whether both are the same tokens in the same places.
bool is_same(const AnyInput& a, const AnyInput& b);

/// A bare tensor as a batch whose sequences all fill it.
PaddedBatch without_padding(const Tensor& x, bool batch_first);

/// `mask` as Bool. Throws in the name of `op` if it is a float, or holds anything but 0 and 1.
Tensor as_keep_mask(const char* op, const Tensor& mask);

/// Bool `[tokens]` in packed order, from a mask that is laid out like `input`'s tokens.
Tensor kept_tokens(const char* op, const AnyInput& input, const Tensor& keep, bool batch_first);

/// `[n]` as `[n, 1, ...]`, to broadcast over `rows`.
Tensor beside(const Tensor& rows, Tensor column);

}  // namespace spool::nn
