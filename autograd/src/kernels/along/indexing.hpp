#pragma once

#include <span>

#include "kernels/pointers.hpp"
#include "kernels/walk.hpp"

namespace spool::kernels {

/// Between an indexed array and another: `other = x[index]`, `x[index] = other` or
/// `x[index] += other`. Only the side that is assigned to is written.
enum class Move : uint8_t { Take, Put, Add };

/// Between `x[:, index[i]]` and `rows[:, i]`. `axis` describes `x`.
void move_rows(Move op, DType dtype, Axis axis, Out x, std::span<const int64_t> index, Out rows);

/// Between each element of `values` and that of `x` which `index` names along `dim`, of `size`.
/// Both have `shape`. Returns whether every index was in range; one that is not moves nothing.
bool move_elements(Move op, DType dtype, const Dims& shape, size_t dim, int64_t size,
                   const Strided<Out>& x, const Strided<In>& index, const Strided<Out>& values);

/// Whether every index is from 0 up to `size`.
bool all_below(std::span<const int64_t> index, int64_t size);

/// Fills `positions` with those of the first flags that are true.
void true_positions(const bool* flags, std::span<int64_t> positions);

}  // namespace spool::kernels
