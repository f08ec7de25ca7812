#pragma once

#include "spool/nn/lift.hpp"

/// @file
/// What causal layers carry from one chunk of a batch to the next. A state is a value: a call gives
/// a new one and leaves the old one usable. A default state starts any number of sequences.
/// `select(indices)` gives the state of those sequences, in that order, and indices may repeat.

namespace spool::detail {
struct CachedRows;
}

namespace spool::nn {

/// `auto [output, next] = layer(chunk, state);`
template <class X, class State>
struct Continued {
  X output;
  State state;
};

/// How many tokens each sequence has had.
struct Offsets {
  std::vector<int64_t> steps{};

  Offsets select(const std::vector<int64_t>& indices) const;
};

/// The keys and values that a MultiheadAttention, or each one in a Transformer, has seen. Calls,
/// copies and `select` share them, and copy none.
class KeyValueCache {
 public:
  KeyValueCache select(const std::vector<int64_t>& indices) const;
  /// The same values with no history, to carry into the next chunk of a long sequence.
  KeyValueCache detach() const;
  /// Where each sequence's next token stands.
  Offsets offsets() const;

 private:
  friend class MultiheadAttention;
  friend class TransformerLayer;
  using Rows = std::shared_ptr<const spool::detail::CachedRows>;

  KeyValueCache map(const std::function<Rows(const spool::detail::CachedRows&)>& f) const;

  /// For each layer: the sequences' own tokens, and those that cross-attention reads.
  std::vector<Rows> own_, memory_;
};

/// `select` for a bare state: an RNN's or a GRU's `[layers, batch, size]`, or a cell's `[batch,
/// size]`.
Tensor select(const Tensor& state, const std::vector<int64_t>& indices);

}  // namespace spool::nn
