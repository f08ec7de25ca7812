#pragma once

#include <span>
#include <vector>

#include "kernels/pointers.hpp"

// Attention within each sequence of a batch, a block of queries at a time.
namespace spool::kernels {

/// `[tokens, heads, width]`, whose tokens start `stride` apart.
template <class Pointer>
struct Heads {
  Pointer data;
  int64_t stride;
  int64_t width;

  Pointer at(int64_t token, int64_t head, DType dtype) const {
    return data.plus(token * stride + head * width, dtype);
  }
};

/// A `[query steps, key steps]` matrix for each head of each sequence, or null. Several may be one.
template <class Pointer>
struct Grid {
  Pointer data;
  /// `[batch, heads]`.
  std::vector<int64_t> starts;
  int64_t query_stride = 0;
  int64_t key_stride = 0;
};

/// One sequence's tokens.
struct Attended {
  std::span<const int64_t> query_rows;
  std::span<const int64_t> key_rows;
  /// Where they start in a Grid.
  int64_t query_offset;
  int64_t key_offset;
  /// The random state that its `[heads, queries, keys]` dropout draws follow from.
  uint64_t draws;
  /// The key that the first query stands at.
  int64_t position;
  /// Where each token's `[key heads, width]` is.
  std::vector<In> keys{}, values{};
};

struct Attention {
  std::span<const Attended> sequences;
  int64_t heads;
  /// Each serves an equal run of the queries' heads.
  int64_t key_heads;
  Heads<In> query;
  int64_t value_width;
  Grid<In> mask;
  Grid<In> bias;
  /// A flag for each row of the keys, or null.
  In keep;
  double scale;
  bool causal;
  double dropout;
  /// A query sees only keys that are less than this far from it.
  int64_t window;
};

struct AttentionGradients {
  Heads<In> output;
  Heads<Out> query;
  Heads<Out> key;
  Heads<Out> value;
  /// Added to, if it is given.
  Grid<Out> bias;
};

void attention_forward(DType dtype, const Attention& problem, const Heads<Out>& output);
/// Computes the weights again, which costs less than keeping them.
void attention_backward(DType dtype, const Attention& problem, const AttentionGradients& gradients);

/// Sets each of `[outer, inner]` flags whose line along the axis holds a true.
void mark_any(const Axis& axis, const bool* x, bool* flags);

}  // namespace spool::kernels
