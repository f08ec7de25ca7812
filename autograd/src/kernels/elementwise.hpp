#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

enum class Unary : uint8_t { Neg, Sign, Floor, Round, Exp, Log, Sqrt, Tanh, Sigmoid, Relu, Copy };

/// The slopes take a gradient and the function's output.
enum class Binary : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  FloorDivide,
  Remainder,
  Pow,
  LogAddExp,
  Maximum,
  Minimum,
  TanhSlope,
  SigmoidSlope,
  ReluSlope
};

/// An array, or one element repeated. If there are rows, each has its own, `stride` further on.
struct Run {
  In data;
  bool repeated = false;
  int64_t stride = 0;
};

/// Where `[rows, width]` results are stored, or added. Adding with a stride of 0 sums the rows.
/// FloorDivide, Remainder and Pow only store.
struct Destination {
  Out data;
  int64_t rows;
  int64_t width;
  int64_t stride;
  bool accumulate = false;
};

/// Floats only. The output may be an input.
void unary(Unary op, DType dtype, const Run& x, const Destination& y);
void binary(Binary op, DType dtype, const Run& a, const Run& b, const Destination& y);

inline void binary(Binary op, DType dtype, Run a, Run b, Out y, int64_t count) {
  binary(op, dtype, a, b, {y, 1, count, count});
}

}  // namespace spool::kernels
