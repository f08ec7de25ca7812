#pragma once

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/walk.hpp"

// Elementwise kernels over arrays of one shape and any strides. A stride of 0 broadcasts.
namespace spool::kernels {

enum class Comparison : uint8_t { Equal, NotEqual, Less, LessEqual };

/// Whether an array is best copied before it is read in row-major order.
bool is_transposed(const Dims& shape, const Dims& strides);

/// Copies and converts. A float that no Int64 holds becomes the lowest Int64.
void copy(const Dims& shape, DType from, const Strided<In>& x, DType to, const Strided<Out>& y);

/// Any dtype. Integers wrap around, and take neither div nor logaddexp.
void binary(Function op, const Dims& shape, DType dtype, const Strided<In>& a, const Strided<In>& b,
            const Strided<Out>& y);

void compare(Comparison op, const Dims& shape, DType dtype, const Strided<In>& a,
             const Strided<In>& b, const Strided<Out>& y);

/// `y = condition ? a : b`.
void choose(const Dims& shape, DType dtype, const Strided<In>& condition, const Strided<In>& a,
            const Strided<In>& b, const Strided<Out>& y);

}  // namespace spool::kernels
