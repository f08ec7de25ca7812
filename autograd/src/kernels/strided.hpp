#pragma once

#include <array>

#include "kernels/elementwise.hpp"
#include "spool/autograd/dims.hpp"

// Elementwise kernels over arrays of one shape and any strides. A stride of 0 broadcasts.
namespace spool::kernels {

template <class Pointer>
struct Strided {
  Pointer data;
  Dims strides;
};

enum class Comparison : uint8_t { Equal, NotEqual, Less, LessEqual };

/// Copies and converts. A float that no Int64 holds becomes the lowest Int64.
void copy(const Dims& shape, DType from, const Strided<In>& x, DType to, const Strided<Out>& y);

/// Any dtype. Integers wrap around, and take only Add, Sub, Mul, Pow, Maximum and Minimum.
void binary(Binary op, const Dims& shape, DType dtype, const Strided<In>& a, const Strided<In>& b,
            const Strided<Out>& y);

void compare(Comparison op, const Dims& shape, DType dtype, const Strided<In>& a,
             const Strided<In>& b, const Strided<Out>& y);

/// `y = condition ? a : b`.
void choose(const Dims& shape, DType dtype, const Strided<In>& condition, const Strided<In>& a,
            const Strided<In>& b, const Strided<Out>& y);

}  // namespace spool::kernels
