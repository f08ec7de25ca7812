#pragma once

#include "fused/cell_type.hpp"
#include "kernels/rows.hpp"

// The elementwise part of one recurrent step: all that differs between RNN, GRU and LSTM.
namespace spool::kernels {

/// How many blocks of `hidden` values a token keeps for backward: its gates, and for a GRU also the
/// state's share of the new gate.
constexpr int64_t kept_blocks(CellType cell) {
  return cell == CellType::GRU ? 4 : gate_count(cell);
}

template <class T>
struct CellStep {
  int64_t rows;
  int64_t hidden;
  /// Comes in as the input's product, and leaves as what backward needs.
  Rows<T> gates;
  Rows<const T> state_product;
  const T* input_bias;
  const T* state_bias;
  /// Both are updated in place. `c` is an LSTM's only.
  Rows<T> h;
  Rows<T> c;
};

template <class T>
struct CellGradientStep {
  int64_t rows;
  int64_t hidden;
  Rows<const T> gates;
  /// An LSTM's `c` or a GRU's `h`, before the step.
  Rows<const T> before;
  /// An LSTM's `c`, after the step.
  Rows<const T> after;
  /// They come in as the new state's gradients, and leave as the old state's, less the part that
  /// flows through the state's product.
  Rows<T> dh;
  Rows<T> dc;
  /// The gradients of the two products. Except in a GRU they are one array, which may be `gates`.
  Rows<T> d_input_product;
  Rows<T> d_state_product;
};

template <class T>
void cell_forward(CellType cell, const CellStep<T>& step);

template <class T>
void cell_backward(CellType cell, const CellGradientStep<T>& step);

}  // namespace spool::kernels
