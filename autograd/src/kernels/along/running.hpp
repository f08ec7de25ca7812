#pragma once

#include "kernels/pointers.hpp"

// Totals that run along each line of `[outer, size, inner]`. Floats are carried in Float64.
namespace spool::kernels {

enum class Running : uint8_t { Sum, Product, LogSumExp };

/// Floats, and Int64 but for LogSumExp.
void running(Running op, DType dtype, Axis axis, In x, Out y);

/// `y[i] = x[i] + slopes[i + 1] y[i + 1]`, in floats. With no slopes, each is 1.
void carry_back(DType dtype, Axis axis, In x, In slopes, Out y);

}  // namespace spool::kernels
