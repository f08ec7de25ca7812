#pragma once

#include "spool/nn/arithmetic.hpp"
#include "spool/nn/lift.hpp"

/// @file
/// Ops from sequences to sequences. The result has the kind and layout of the first of them.

namespace spool::nn {
namespace detail {
PackedSequence reverse(const PackedSequence& x);
PackedSequence softmax_over_time(const PackedSequence& x);
PackedSequence select_sequences(const PackedSequence& x, const std::vector<int64_t>& indices);
PackedSequence spread(const Tensor& rows, const AnyInput& over, bool batch_first);
PackedSequence cat_features(const std::vector<PackedSequence>& parts);
}  // namespace detail

/// Each sequence back to front. Padding stays where it is.
template <Input X>
X reverse(const X& input, const TimeOptions& options = {}) {
  return map_sequences(input, detail::reverse, options);
}

/// Each feature's softmax over its own sequence. Scores that are all -inf give zeros.
template <Input X>
X softmax_over_time(const X& input, const TimeOptions& options = {}) {
  return map_sequences(input, detail::softmax_over_time, options);
}

/// The sequences at `indices`, which may repeat.
template <Batch X>
X select_sequences(const X& batch, const std::vector<int64_t>& indices) {
  return like(batch, detail::select_sequences(to_packed(batch), indices));
}

/// Row `i` of `[batch, ...]` at every token of sequence `i` of `over`: the inverse of pooling.
template <Input X>
X spread(const Tensor& rows, const X& over, const TimeOptions& options = {}) {
  return like(over, detail::spread(rows, over, options.batch_first), options);
}

/// Joins each token's features along the last dim. The batches must have equal lengths.
template <Batch X, Batch... Others>
X cat_features(const X& first, const Others&... others) {
  return like(first, detail::cat_features({to_packed(first), to_packed(others)...}));
}

}  // namespace spool::nn
