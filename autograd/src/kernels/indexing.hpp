#pragma once

#include <span>

#include "kernels/pointers.hpp"

// `axis` describes the indexed array. The other one is `[outer, index.size(), inner]`.
namespace spool::kernels {

/// `picked[:, i] = x[:, index[i]]`.
void take_rows(DType dtype, Axis axis, In x, std::span<const int64_t> index, Out picked);
/// `x[:, index[i]] = rows[:, i]`.
void put_rows(DType dtype, Axis axis, Out x, std::span<const int64_t> index, In rows);
/// `x[:, index[i]] += rows[:, i]`.
void add_rows(DType dtype, Axis axis, Out x, std::span<const int64_t> index, In rows);

}  // namespace spool::kernels
