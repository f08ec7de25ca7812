#pragma once

#include "spool/nn/lift.hpp"

namespace spool::nn {

using detail::Packing;

/// Where each token of a batch lies in packed order. It never changes, so batches share it.
struct detail::Packing {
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
  /// Whether `pack` and `pad` only reshape it, and so share its elements.
  static bool is_packed_already(const PaddedBatch& batch);
  /// A padded batch's real tokens.
  static PackedSequence pack(const PaddedBatch& batch);
  /// Packed `tokens` in the layout of `model`, with `padding` around them.
  static PaddedBatch pad(const PaddedBatch& model, const Tensor& tokens, Scalar padding);
};

}  // namespace spool::nn
