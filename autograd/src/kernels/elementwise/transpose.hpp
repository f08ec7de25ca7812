#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// `y[j][i] = x[i][j]` for `[rows, columns]` of `x`, in any dtype but Bool. A stride is from
/// one row to the next.
void transpose(DType dtype, int64_t rows, int64_t columns, In x, int64_t x_stride, Out y,
               int64_t y_stride);

}  // namespace spool::kernels
