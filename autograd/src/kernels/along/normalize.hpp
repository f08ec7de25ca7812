#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// LayerNorm or RMSNorm of each row of `[rows, width]`. The weight may be null.
struct Normalization {
  int64_t rows;
  int64_t width;
  In x;
  In weight;
  bool centered;
  double eps;
};

/// `bias` may be null.
void normalize(DType dtype, const Normalization& problem, In bias, Out y);

/// `weight_terms` is `[rows, width]`, and sums over its rows to the weight's gradient.
void normalize_backward(DType dtype, const Normalization& problem, In dy, Out dx, Out weight_terms);

}  // namespace spool::kernels
