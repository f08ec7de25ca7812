#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// `Squares` sums them, and takes only floats. In an extreme, NaN wins.
enum class Fold : uint8_t { Sum, Squares, Product, Max, Min };

/// Bool sums and multiplies to Int64.
constexpr DType folded_dtype(Fold op, DType dtype) {
  return dtype == DType::Bool && op < Fold::Max ? DType::Int64 : dtype;
}

/// Reduces `[outer, size, inner]` to `[outer, inner]`. Floats are summed pairwise or in Float64, so
/// the error grows no faster than the log of the size.
void fold(Fold op, DType dtype, Axis axis, In x, Out y);

inline void sum(DType dtype, Axis axis, In x, Out y) { fold(Fold::Sum, dtype, axis, x, y); }

}  // namespace spool::kernels
