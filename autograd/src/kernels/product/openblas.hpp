#pragma once

#include "kernels/product/product.hpp"

namespace spool::kernels {

/// Multiplies on the calling thread and returns true, or does nothing where OpenBLAS is unsafe or
/// the slower.
bool multiply_with_openblas(DType dtype, const Product& product);

}  // namespace spool::kernels
