#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// The first largest or smallest element of each line, and its Int64 position: `[outer, inner]`.
/// NaN beats every number.
void first_extremes(bool largest, DType dtype, Axis axis, In x, Out values, Out positions);

/// `[rows, count]` positions of the first elements in a stable sort of each row, NaN largest.
void sorted_positions(bool descending, int64_t count, DType dtype, int64_t rows, int64_t width,
                      In x, int64_t* positions);

/// For each of `[rows, count]` values, the first position in its row of ascending `[rows, width]`
/// bounds whose bound is greater. The last one must be.
void upper_bounds(int64_t rows, int64_t width, const double* bounds, int64_t count,
                  const double* values, int64_t* positions);

}  // namespace spool::kernels
