#pragma once

#include "kernels/product/panels.hpp"

// Products on the matrix unit. Each operand is one plane of pairs of bfloat16s, or under
// Precision::High two: the nearest values, and what those leave over.
namespace spool::kernels {

/// The words that each column of a packed right side takes. Its columns are padded to 32.
int64_t tiled_depth(int64_t depth, int64_t planes);

/// As the constructor of Panels. The layout is whole tiles: `[columns / 16][depth / 32][plane]`.
void pack_tiles(Rows<const float> b, int64_t depth, int64_t columns, bool transposed,
                int64_t planes, float* packed);
void multiply_tiles(const Panels<float>::Use& use, const float* packed, int64_t depth,
                    int64_t columns, int64_t planes);

}  // namespace spool::kernels
