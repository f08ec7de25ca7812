#pragma once

#include "kernels/elementwise/functions.hpp"
#include "kernels/pointers.hpp"

namespace spool::kernels {

/// An array, or one element repeated. If there are rows, each has its own, `stride` further on.
struct Run {
  In data;
  bool repeated = false;
  int64_t stride = 0;
};

/// Where `[rows, width]` results go.
struct Destination {
  Out data;
  int64_t rows;
  int64_t width;
  int64_t stride;
};

/// Floats only. The output may be an input. `b` is null for a function of one input.
void binary(const Mapping& f, DType dtype, const Run& a, const Run& b, const Destination& y);

inline void binary(const Mapping& f, DType dtype, Run a, Run b, Out y, int64_t count) {
  binary(f, dtype, a, b, {y, 1, count, count});
}
inline void unary(const Mapping& f, DType dtype, const Run& x, const Destination& y) {
  binary(f, dtype, x, {}, y);
}

/// The two inputs, the result and its gradient. One that a formula does not read may be null.
using Operands = std::array<Run, 4>;

/// Stores one input's share of the gradient, or adds it to what is there.
void share(const Mapping& f, size_t input, DType dtype, const Operands& x, const Destination& to,
           bool adds);

}  // namespace spool::kernels
