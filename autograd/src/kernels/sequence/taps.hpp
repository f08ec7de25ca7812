#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// For each token and tap, one of the rows of `x`, or `rows` for zeros.
struct Taps {
  const int64_t* index;  // [tokens, kernel]
  int64_t tokens;
  int64_t kernel;
  In x;  // [rows, channels]
  int64_t rows;
  int64_t channels;
};

/// `y[t] = Σ weights[k] * x[index[t][k]]`, over `k`.
void sum_over_taps(DType dtype, const Taps& p, In weights, Out y);
/// `y[k] += Σ weights[t] * x[index[t][k]]`, over `t`.
void sum_over_tokens(DType dtype, const Taps& p, In weights, Out y);

}  // namespace spool::kernels
