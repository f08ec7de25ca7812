#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

enum class Unary : uint8_t { Neg, Abs, Exp, Log, Log1p, Sqrt, Sin, Cos, Erf, Tanh, Sigmoid, Relu };

/// The slopes take a gradient and the function's output.
enum class Binary : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Pow,
  Maximum,
  Minimum,
  TanhSlope,
  SigmoidSlope,
  ReluSlope
};

/// An array, or one element repeated.
struct Run {
  In data;
  bool repeated = false;
};

/// Floats only. The output may be an input.
void unary(Unary op, DType dtype, In x, Out y, int64_t count);
void binary(Binary op, DType dtype, Run a, Run b, Out y, int64_t count);

}  // namespace spool::kernels
