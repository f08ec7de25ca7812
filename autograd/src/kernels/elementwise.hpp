#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

enum class Unary : uint8_t {
  Neg,
  Abs,
  Sign,
  Floor,
  Round,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sqrt,
  Sin,
  Cos,
  Erf,
  Tanh,
  Sigmoid,
  Relu,
  Gelu,
  Copy
};

/// The slopes take a gradient and the function's output; GELU's takes its input.
enum class Binary : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  FloorDivide,
  Remainder,
  Pow,
  Maximum,
  Minimum,
  TanhSlope,
  SigmoidSlope,
  ReluSlope,
  GeluSlope
};

/// An array, or one element repeated. If there are rows, each has its own, `stride` further on.
struct Run {
  In data;
  bool repeated = false;
  int64_t stride = 0;
};

/// Where `[rows, width]` results are stored, or added. Adding with a stride of 0 sums the rows.
struct Destination {
  Out data;
  int64_t rows;
  int64_t width;
  int64_t stride;
  bool accumulate = false;
};

/// Floats only. The output may be an input. `x` is not repeated.
void unary(Unary op, DType dtype, const Run& x, const Destination& y);
void binary(Binary op, DType dtype, const Run& a, const Run& b, const Destination& y);

inline void binary(Binary op, DType dtype, Run a, Run b, Out y, int64_t count) {
  binary(op, dtype, a, b, {y, 1, count, count});
}

}  // namespace spool::kernels
