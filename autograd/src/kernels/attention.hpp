#pragma once

#include <array>
#include <span>

#include "kernels/pointers.hpp"

// Attention within each sequence of a batch, a block of queries at a time.
namespace spool::kernels {

/// `[tokens, heads, width]`, whose tokens start `stride` apart.
template <class Pointer>
struct Heads {
  Pointer data;
  int64_t stride;
  int64_t width;
};

/// `[batch, heads, query steps, key steps]` with any strides, or null.
struct Grid {
  In data;
  std::array<int64_t, 4> strides{};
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
};

struct Attention {
  std::span<const Attended> sequences;
  int64_t heads;
  Heads<In> query;
  Heads<In> key;
  Heads<In> value;
  Grid keep;
  Grid bias;
  double scale;
  bool causal;
  double dropout;
};

struct AttentionGradients {
  Heads<In> output;
  Heads<Out> query;
  Heads<Out> key;
  Heads<Out> value;
};

void attention_forward(DType dtype, const Attention& problem, const Heads<Out>& output);
/// Computes the weights again, which costs less than keeping them.
void attention_backward(DType dtype, const Attention& problem, const AttentionGradients& gradients);

}  // namespace spool::kernels
