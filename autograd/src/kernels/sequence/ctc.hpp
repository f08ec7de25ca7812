#pragma once

#include <span>

#include "kernels/pointers.hpp"

// The CTC loss (Graves et al., 2006). Its sums are in Float64: over long sequences, Float32 loses
// too many digits.
namespace spool::kernels {

struct CtcSequence {
  /// Its rows of the log-probabilities.
  std::span<const int64_t> frames;
  std::span<const int64_t> labels;
  /// Where its `[frames, 1 + labels]` slopes start: for the blank, and then for each label in turn.
  int64_t first_slope;
};

struct Ctc {
  std::span<const CtcSequence> sequences;
  int64_t classes;
  int64_t blank;
};

/// Writes each sequence's loss, and if `slopes` is given its derivatives.
void ctc(DType dtype, const Ctc& problem, In log_probs, Out losses, Out slopes);

/// Adds each sequence's slopes, times its loss's gradient, to the `[rows, classes]` gradient.
void ctc_backward(DType dtype, const Ctc& problem, In slopes, In loss_gradients, Out gradient);

}  // namespace spool::kernels
