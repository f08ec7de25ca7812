#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// The first largest or smallest element of each line, and its Int64 position: `[outer, inner]`.
/// NaN beats every number.
void first_extremes(bool largest, DType dtype, Axis axis, In x, Out values, Out positions);

/// `[rows, count]` positions of the first elements in a stable sort of each row, NaN largest.
void sorted_positions(bool descending, int64_t count, DType dtype, int64_t rows, int64_t width,
                      In x, int64_t* positions);

/// For each of `[rows, count]` fractions below 1, the position in its row of `[rows, width]` float
/// weights at which the running share of the row's total first exceeds it.
void weighted_positions(DType dtype, int64_t rows, int64_t width, In weights, int64_t count,
                        const double* fractions, int64_t* positions);

}  // namespace spool::kernels
