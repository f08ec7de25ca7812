#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// Roughly the operations for each element.
inline constexpr int64_t softmax_cost = 8;

/// `OrZeros` gives zeros, and not NaN, for a row that is all -inf.
enum class Softmax : uint8_t { Plain, Log, OrZeros };

/// Of each row of `[rows, width]`. Except for `Log`, `y` may be `x`.
void softmax(DType dtype, Softmax kind, int64_t rows, int64_t width, In x, Out y);

/// Turns the gradients of `y = softmax(scale x)` into those of `x`, in place.
void softmax_backward(DType dtype, int64_t rows, int64_t width, double scale, In y, Out gradients);

/// The same for any kind but `OrZeros`, with no scale, on every thread.
void softmax_backward(DType dtype, Softmax kind, int64_t rows, int64_t width, In y, Out gradients);

}  // namespace spool::kernels
