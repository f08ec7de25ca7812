#pragma once

#include <atomic>

#include "kernels/rows.hpp"
#include "spool/autograd/runtime.hpp"

// Under Precision::Medium, a product rounds its operands to bfloat16 and keeps two in the place of
// each float. That makes it a product of half the depth, whose multiply-add takes pairs, so the
// panels and the tile serve as they are.
namespace spool::kernels {

inline std::atomic<Precision> precision = Precision::Highest;

/// Whether a Float32 product with a `[depth, columns]` right side is rounded. The left side's rows
/// have no say, so that a sequence's result does not depend on its batch-mates.
bool rounds_operands(int64_t depth, int64_t columns);

/// Tests set this, so that the SIMD targets without the instruction round too, slowly.
inline bool emulate_bfloat16 = false;

inline int64_t pairs_in(int64_t depth) { return (depth + 1) / 2; }

/// Writes `[lines, depth]` floats as `[lines, pairs_in(depth)]` pairs, or if `depth_first` the
/// transposes of both. Pairing the first half of the depth with the second needs no shuffles.
void round_to_pairs(Rows<const float> from, int64_t lines, int64_t depth, bool depth_first,
                    Rows<float> to);

}  // namespace spool::kernels
