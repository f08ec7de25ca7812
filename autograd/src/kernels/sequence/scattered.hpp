#pragma once

#include <span>

#include "kernels/pointers.hpp"

// Products of one vector with rows that lie anywhere, which are read in place.
namespace spool::kernels {

/// A matrix whose row `i` is `width` elements, from `offset` elements after `starts[i]`.
struct ScatteredRows {
  std::span<const In> starts;
  int64_t offset;
  int64_t width;
};

/// `products[i] = rows[i] · x`.
void dot_each(DType dtype, const ScatteredRows& rows, In x, Out products);
/// `total = Σ weights[i] rows[i]`.
void weighted_sum(DType dtype, const ScatteredRows& rows, In weights, Out total);

}  // namespace spool::kernels
