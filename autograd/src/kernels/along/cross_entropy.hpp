#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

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
