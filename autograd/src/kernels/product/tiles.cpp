#include "kernels/product/tiles.hpp"

#include <cmath>
#include <cstring>

#include "kernels/elementwise/transpose.hpp"
#include "kernels/product/matrix_unit.hpp"
#include "kernels/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

bool is_all_finite(Rows<const float> sums, int64_t rows, int64_t columns) {
  Vec<float> zeros = splat<float>(0);
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto s : Slots<float>{columns}) zeros += s.load(sums[row]) * splat<float>(0);
  }
  return sum_of_lanes<float>(zeros) == 0;
}

void write_sums(Rows<const float> sums, int64_t rows, int64_t columns, Rows<const float> addend,
                Rows<float> result) {
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto s : Slots<float>{columns})
      s.store(result[row],
              addend.given() ? s.load(addend[row]) + s.load(sums[row]) : s.load(sums[row]));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

/// A block of the result is 2 by 2 tiles.
constexpr int64_t side = tile_side, block = 2 * side, tile_words = side * side;

int64_t padded(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// One plane of `[lines, depth]` floats, or of their transpose if `depth_first`, as rows of pairs
/// that run along the depth if `along_depth`, and otherwise across it.
void write_plane(Rows<const float> from, int64_t lines, int64_t depth, bool depth_first,
                 int64_t plane, bool along_depth, Rows<float> to) {
  if (depth_first != along_depth) return round_to_pairs(from, lines, depth, depth_first, to, plane);
  const int64_t pairs = pairs_in(depth), rows = depth_first ? pairs : lines,
                width = depth_first ? lines : pairs;
  const Scratch<float> turned(rows * width);
  round_to_pairs(from, lines, depth, depth_first, {turned.data(), width}, plane);
  transpose(DType::Float32, rows, width, {turned.data()}, width, {to.data}, to.stride);
}

/// Up to 32 rows of the left side and 32 columns of the right.
struct TileOperands {
  /// Each row has one plane, and then the other.
  Rows<const float> left;
  const float* right;
  /// The words in one plane of a row.
  int64_t pairs;
  int64_t planes;
  bool is_tall;
};

/// Tiles 0 to 3 are sums, 4 and 5 the left side, and 6 and 7 the right. If it `splits`, the product
/// is low × high + high × high + high × low.
template <class Unit>
void sum_block(Unit& unit, const TileOperands& b, bool splits, float* sums) {
  const auto load_left = [&](int64_t k, int64_t plane) {
    unit.template load<4>(b.left[0] + plane * b.pairs + k, b.left.stride);
    if (b.is_tall) unit.template load<5>(b.left[side] + plane * b.pairs + k, b.left.stride);
  };
  const auto load_right = [&](int64_t k, int64_t plane) {
    const float* const tile = b.right + k * b.planes * side + plane * tile_words;
    unit.template load<6>(tile, side);
    unit.template load<7>(tile + b.pairs * b.planes * side, side);
  };
  const auto multiply = [&] {
    unit.template multiply_add<0, 4, 6>();
    unit.template multiply_add<1, 4, 7>();
    if (!b.is_tall) return;
    unit.template multiply_add<2, 5, 6>();
    unit.template multiply_add<3, 5, 7>();
  };
  unit.template zero<0>();
  unit.template zero<1>();
  unit.template zero<2>();
  unit.template zero<3>();
  for (int64_t k = 0; k < b.pairs; k += side) {
    load_left(k, splits ? 1 : 0);
    load_right(k, 0);
    multiply();
    if (!splits) continue;
    load_left(k, 0);
    multiply();
    load_right(k, 1);
    multiply();
  }
  unit.template store<0>(sums, block);
  unit.template store<1>(sums + side, block);
  if (!b.is_tall) return;
  unit.template store<2>(sums + side * block, block);
  unit.template store<3>(sums + side * block + side, block);
}

/// An infinity times a low part is NaN, or has the wrong sign. The high parts alone give Float32's
/// answer.
template <class Unit>
void mend_infinities(Unit& unit, const TileOperands& b, float* sums) {
  std::array<float, block * block> plain{};
  sum_block(unit, b, false, plain.data());
  for (int64_t i = 0; i < (b.is_tall ? block : side) * block; ++i) {
    if (!std::isfinite(sums[i])) sums[i] = plain[i];
  }
}

template <class Unit>
void multiply_on(const Panels<float>::Use& use, const float* packed, int64_t depth, int64_t columns,
                 int64_t planes) {
  const int64_t pairs = tiled_depth(depth, 1);
  const int64_t at_once = std::min(128 / planes, padded(use.rows, side));  // rows that stay cached
  const int64_t stride = planes * pairs + side;  // so that a tile's rows do not evict each other
  const Scratch<float> words(at_once * stride, 0);
  const Rows<float> left{words.data(), stride};
  const auto write = SPOOL_BUILD_OF(write_sums);
  const auto is_finite = SPOOL_BUILD_OF(is_all_finite);
  alignas(64) std::array<float, block * block> sums;
  Unit unit;
  for (int64_t first = 0; first < use.rows; first += at_once) {
    const int64_t count = std::min(at_once, use.rows - first);
    const Rows<const float> a{use.a.data + first * (use.transposed ? 1 : use.a.stride),
                              use.a.stride};
    for (int64_t plane = 0; plane < planes; ++plane)
      write_plane(a, count, depth, use.transposed, plane, true,
                  {left.data + plane * pairs, stride});
    for (int64_t column = 0; column < columns; column += block) {
      const int64_t width = std::min(block, columns - column);
      for (int64_t row = 0; row < count; row += block) {
        const int64_t height = std::min(block, count - row);
        const TileOperands operands{left.from(row), packed + column * pairs * planes, pairs, planes,
                                    height > side};
        sum_block(unit, operands, planes > 1, sums.data());
        if (planes > 1 && !is_finite({sums.data(), block}, height, width))
          mend_infinities(unit, operands, sums.data());
        const Rows<float> result{use.result[first + row] + column, use.result.stride};
        const Rows<const float> bias{use.bias != nullptr ? use.bias + column : nullptr, 0};
        write({sums.data(), block}, height, width,
              use.accumulate ? Rows<const float>(result) : bias, result);
      }
    }
  }
}

}  // namespace

int64_t tiled_depth(int64_t depth, int64_t planes) {
  return planes * padded(pairs_in(depth), side);
}

void pack_tiles(Rows<const float> b, int64_t depth, int64_t columns, bool transposed,
                int64_t planes, float* packed) {
  constexpr int64_t width = 2 * block;
  const int64_t pairs = tiled_depth(depth, 1);
  const Scratch<float> words(pairs * width, 0);
  const Rows<float> strip{words.data(), width};
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t count = std::min(width, columns - first);
    const Rows<const float> part{transposed ? b[first] : b[0] + first, b.stride};
    for (int64_t plane = 0; plane < planes; ++plane) {
      write_plane(part, count, depth, !transposed, plane, false, strip);
      for (int64_t column = 0; column < padded(count, block); column += side) {
        float* const tiles = packed + (first + column) * pairs * planes + plane * tile_words;
        for (int64_t k = 0; k < pairs; ++k)
          std::memcpy(tiles + k / side * planes * tile_words + k % side * side, strip[k] + column,
                      side * sizeof(float));
      }
    }
  }
}

void multiply_tiles(const Panels<float>::Use& use, const float* packed, int64_t depth,
                    int64_t columns, int64_t planes) {
  const auto run = emulated == Emulated::Tiles ? multiply_on<TwinUnit> : multiply_on<MatrixUnit>;
  run(use, packed, depth, columns, planes);
}

}  // namespace spool::kernels
#endif
