#pragma once

#include "spool/nn/lift.hpp"

namespace spool::nn {

/// Where each token of a batch lies in packed order. It never changes, so batches share it.
struct Packing {
  explicit Packing(std::vector<int64_t> sequence_lengths);

  int64_t size() const { return std::ssize(lengths); }
  int64_t longest() const { return std::ssize(batch_sizes); }
  int64_t token(int64_t sequence, int64_t step) const {
    return step_starts[step] + unsorted[sequence];
  }

  /// Int64 `[tokens]`: `f(sequence, step)` for each token, in packed order.
  Tensor index(const std::function<int64_t(int64_t, int64_t)>& f) const;
  /// Each token's sequence, in packed order.
  Tensor owners() const {
    return index([](int64_t sequence, int64_t /*step*/) { return sequence; });
  }
  /// Each token's packed row, sequence after sequence.
  Tensor rows_by_sequence() const;

  /// Between the caller's order and longest first, along `dim`.
  Tensor sort(const Tensor& x, int64_t dim = 0) const;
  Tensor unsort(const Tensor& x, int64_t dim = 0) const;

  std::vector<int64_t> lengths;
  std::vector<int64_t> sorted;
  std::vector<int64_t> unsorted;
  std::vector<int64_t> batch_sizes;
  std::vector<int64_t> step_starts;
  int64_t tokens = 0;
  bool in_order = true;

  static const Packing& of(const PackedSequence& batch) { return *batch.packing_; }
  /// A padded batch's real tokens.
  static PackedSequence pack(const PaddedBatch& batch);
  /// Packed `tokens` in the layout of `model`, with `padding` around them.
  static PaddedBatch pad(const PaddedBatch& model, const Tensor& tokens, Scalar padding);
};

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
