#pragma once

#include "spool/autograd/ops/operand.hpp"

/// @file
/// These broadcast, and promote dtypes as PyTorch does.

namespace spool {

Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
/// True division: integers give Float32.
Tensor div(const Operand& a, const Operand& b);
/// Python's `a // b`, whose gradient is 0. An integer divisor must not be 0.
Tensor floor_divide(const Operand& a, const Operand& b);
/// Python's `a % b`, which has the sign of `b`. An integer divisor must not be 0.
Tensor remainder(const Operand& a, const Operand& b);
Tensor neg(const Tensor& x);
/// NaN wins, and a tie shares the gradient.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator-(const Tensor& x) { return neg(x); }

/// @name Compound assignment
/// These write, as in PyTorch, so a view's base sees the change. They throw if another variable
/// holds the very same tensor, except for a trainable leaf or a module's tensor under `NoGrad`. A
/// write that needs a gradient is recorded if nothing else can see `a`, and is refused otherwise.
/// @{
Tensor& operator+=(Tensor& a, const Operand& b);
Tensor& operator-=(Tensor& a, const Operand& b);
Tensor& operator*=(Tensor& a, const Operand& b);
Tensor& operator/=(Tensor& a, const Operand& b);
/// @}

/// @name Compound assignment to a part
/// `x[…] += b` is `x[…] = x[…] + b`. Any other view, such as `w.grad()`, is written as above.
/// @{
void operator+=(Tensor&& part, const Operand& b);
void operator-=(Tensor&& part, const Operand& b);
void operator*=(Tensor&& part, const Operand& b);
void operator/=(Tensor&& part, const Operand& b);
/// @}

}  // namespace spool
