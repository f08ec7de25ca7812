#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// `[outer, inner]` Int64 positions of the first largest or smallest element. NaN beats every
/// number.
void position_of_extreme(bool largest, DType dtype, Axis axis, In x, Out positions);

/// `[outer, count, inner]` Int64 positions of the first `count` elements in a stable sort, NaN
/// largest.
void sorted_positions(bool descending, int64_t count, DType dtype, Axis axis, In x, Out positions);

/// For each of `[rows, count]` values, the first position in its row of ascending `[rows, width]`
/// bounds whose bound is greater. Float64.
void upper_bounds(int64_t rows, int64_t width, const double* bounds, int64_t count,
                  const double* values, int64_t* positions);

}  // namespace spool::kernels
