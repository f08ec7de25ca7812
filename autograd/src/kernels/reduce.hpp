#pragma once

#include "kernels/pointers.hpp"

// Each kernel reduces `[outer, size, inner]` to `[outer, inner]`.
namespace spool::kernels {

/// Floats and Int64. Floats are summed pairwise, so the error grows with the log of the size.
void sum(DType dtype, Axis axis, In x, Out y);

/// Floats only.
void sum_of_squares(DType dtype, Axis axis, In x, Out y);

/// The Int64 position of the first largest or smallest element. NaN beats every number.
void position_of_extreme(bool largest, DType dtype, Axis axis, In x, Out positions);

}  // namespace spool::kernels
