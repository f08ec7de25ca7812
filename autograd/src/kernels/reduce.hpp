#pragma once

#include "kernels/pointers.hpp"

// Each kernel reduces `[outer, size, inner]` to `[outer, inner]`.
namespace spool::kernels {

/// Floats and Int64. Floats are summed pairwise, so the error grows with the log of the size.
void sum(DType dtype, Axis axis, In x, Out y);

/// Floats only.
void sum_of_squares(DType dtype, Axis axis, In x, Out y);

enum class Running : uint8_t { Sum, Product, LogSumExp };

/// Floats, and Int64 but for LogSumExp. This one keeps the shape.
void running(Running op, DType dtype, Axis axis, In x, Out y);

}  // namespace spool::kernels
