#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// `OrZeros` gives zeros, and not NaN, for a row that is all -inf.
enum class Softmax : uint8_t { Plain, Log, OrZeros };

/// Of each row of `[rows, width]`. Except for `Log`, `y` may be `x`.
void softmax(DType dtype, Softmax kind, int64_t rows, int64_t width, In x, Out y);

/// Turns the gradients of `y = softmax(scale x)` into those of `x`, in place.
void softmax_backward(DType dtype, int64_t rows, int64_t width, double scale, In y, Out gradients);

/// The cross-entropy of each row of `[rows, classes]` logits against a class index.
struct CrossEntropy {
  int64_t rows;
  int64_t classes;
  In logits;
  const int64_t* targets;
  In class_weights;
  int64_t ignore_index;
  double smoothing;
};

/// An ignored row's logits are never read. Its loss and gradient are 0.
void cross_entropy(DType dtype, const CrossEntropy& problem, Out losses);
void cross_entropy_backward(DType dtype, const CrossEntropy& problem, In loss_gradients,
                            Out logit_gradients);

}  // namespace spool::kernels
