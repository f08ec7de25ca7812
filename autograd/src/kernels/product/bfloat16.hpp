#pragma once

#include <atomic>

#include "kernels/rows.hpp"
#include "spool/autograd/runtime.hpp"

// Under Precision::Medium, a product rounds its operands to bfloat16 and keeps two in the place of
// each float. That makes it a product of half the depth, whose multiply-add takes pairs, so the
// panels and the tile serve as they are. The matrix unit, in tiles.hpp, reads the same pairs.
namespace spool::kernels {

inline std::atomic<Precision> precision = Precision::Highest;

/// How a Float32 product runs: as it is, on pairs in vectors, or on the matrix unit, with each
/// float as one bfloat16 or split into two.
enum class Rounding : uint8_t { None, Pairs, Tiles, SplitTiles };

/// For a `[depth, columns]` right side. The left side's rows have no say, so that a sequence's
/// result does not depend on its batch-mates.
Rounding rounding_for(int64_t depth, int64_t columns);

/// Tests set this, so that a CPU without those instructions rounds as they do, slowly.
enum class Emulated : uint8_t { Nothing, Pairs, Tiles };
inline Emulated emulated = Emulated::Nothing;

inline int64_t pairs_in(int64_t depth) { return (depth + 1) / 2; }

/// Writes `[lines, depth]` floats as `[lines, pairs_in(depth)]` pairs, or if `depth_first` the
/// transposes of both. Pairing the first half of the depth with the second needs no shuffles. Plane
/// 1 is what rounding leaves over.
void round_to_pairs(Rows<const float> from, int64_t lines, int64_t depth, bool depth_first,
                    Rows<float> to, int64_t plane = 0);

}  // namespace spool::kernels
