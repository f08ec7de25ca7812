#include "kernels/product/product.hpp"

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/openblas.hpp"
#include "kernels/product/panels.hpp"
#include "runtime/threads.hpp"

namespace spool::kernels {
namespace {

/// Whether the whole right side can stay in the second cache.
bool fits_in_cache(DType dtype, const Product& p) {
  return p.depth <= 1024 && p.depth * p.columns * element_size(dtype) <= 512 << 10;
}

/// OpenBLAS copies both sides and clears the result first, where the tile copies only the right
/// side, and a long transposed left one.
bool is_small(DType dtype, const Product& p) {
  return fits_in_cache(dtype, p) && (!p.a.transposed || p.rows * p.columns * p.depth < 1 << 20);
}

/// Whether each sum can run over the whole depth at once. Kept panels are used that way, so a
/// product that might use them must add up alike without them, or its result would depend on
/// history.
bool can_sum_at_once(const Product& p) { return !p.a.transposed && p.depth <= 4096; }

/// With many rows, packing hardly counts.
bool may_use_kept(const Product& p) {
  return p.cache != nullptr && p.rows <= 128 && p.depth > 0 && can_sum_at_once(p);
}

/// The size of the parts, if `count` is cut evenly into parts of at most `most`.
int64_t even_part(int64_t count, int64_t most) {
  const int64_t parts = (count + most - 1) / most;
  return (count + parts - 1) / parts;
}

/// `[rows, columns]` of `m` as it is read, from `row` and `column` on.
template <class T>
Rows<const T> corner(const Matrix& m, int64_t row, int64_t column) {
  const Rows<const T> stored{m.data, m.stride};
  return {m.transposed ? stored[column] + row : stored[row] + column, m.stride};
}

/// Packs the right side a block at a time, and multiplies by each while it is still cached.
template <class T>
void multiply_in_blocks(const Product& p, int64_t block_depth, int64_t block_columns,
                        Rounding rounding) {
  T* const result = p.result;
  for (int64_t column = 0; column < p.columns; column += block_columns) {
    const int64_t columns = std::min(block_columns, p.columns - column);
    int64_t k = 0;
    do {  // even with no depth, to write the zeros
      const int64_t depth = std::min(block_depth, p.depth - k);
      Panels<T>(corner<T>(p.b, k, column), depth, columns, p.b.transposed, rounding)
          .multiply({corner<T>(p.a, 0, k),
                     p.rows,
                     {result + column, p.stride},
                     p.accumulate || k > 0,
                     p.a.transposed,
                     p.bias.given() ? static_cast<const T*>(p.bias) + column : nullptr});
      k += depth;
    } while (k < p.depth);
  }
}

/// Uses the right side's kept panels, if that pays. Only a second use shows that a copy is worth
/// its memory.
template <class T>
bool multiply_with_kept(const Product& p) {
  constexpr int64_t unit = Panels<T>::column_unit;
  if (!may_use_kept(p)) return false;
  const auto panels =
      p.cache->get<T>({p.b.data, p.b.stride}, p.depth, p.columns, p.b.transposed, p.version, true);
  if (!panels) return false;
  const typename Panels<T>::Use use{{p.a.data, p.a.stride}, p.rows, {p.result, p.stride},
                                    p.accumulate,           false,  p.bias};
  parallel_for((p.columns + unit - 1) / unit, p.rows * p.depth * unit / 16,
               [&](int64_t begin, int64_t end) {
                 panels->multiply(use, begin * unit, std::min(end * unit, p.columns));
               });
  return true;
}

}  // namespace

void multiply_with_panels(DType dtype, const Product& p, Rounding rounding) {
  const auto run = dtype == DType::Float32 ? multiply_in_blocks<float> : multiply_in_blocks<double>;
  if (fits_in_cache(dtype, p)) return run(p, p.depth, p.columns, rounding);
  const bool rounded = rounding != Rounding::None;
  // Rounding in the next layer magnifies the least difference, so then the rows have no say either.
  const bool at_once = may_use_kept(p) || (rounded && can_sum_at_once(p));
  const int64_t depth = at_once ? p.depth : even_part(p.depth, rounded ? 512 : 256);
  // With few rows packing is most of the work, so the block stays in the second cache. With many,
  // a wider one saves passes over the left side.
  const int64_t bytes = p.rows < 128 ? 256 << 10 : 1 << 20;
  const int64_t column_bytes =
      std::max<int64_t>(depth, 256) *
      (rounded && rounding != Rounding::SplitTiles ? 2 : element_size(dtype));
  run(p, depth, std::max<int64_t>(bytes / column_bytes / 64, 1) * 64, rounding);
}

void multiply(DType dtype, const Product& product) {
  if (product.rows == 0 || product.columns == 0) return;
  if (dtype == DType::Float32 ? multiply_with_kept<float>(product)
                              : multiply_with_kept<double>(product))
    return;

  const Rounding rounding = product.rounding.value_or(
      dtype == DType::Float32 ? rounding_for(product.depth, product.columns) : Rounding::None);
  const bool by_rows = product.rows >= product.columns;
  const int64_t multiply_adds = std::min(product.rows, product.columns) * product.depth;
  parallel_for(
      std::max(product.rows, product.columns), multiply_adds / 16, [&](int64_t begin, int64_t end) {
        Product part = product;
        if (by_rows) {
          part.rows = end - begin;
          part.a.data = part.a.data.plus(begin * (part.a.transposed ? 1 : part.a.stride), dtype);
          part.result = part.result.plus(begin * part.stride, dtype);
        } else {
          part.columns = end - begin;
          part.b.data = part.b.data.plus(begin * (part.b.transposed ? part.b.stride : 1), dtype);
          part.result = part.result.plus(begin, dtype);
          if (part.bias.given()) part.bias = part.bias.plus(begin, dtype);
        }
        if (rounding != Rounding::None || may_use_kept(part) || is_small(dtype, part))
          return multiply_with_panels(dtype, part, rounding);
        if (part.bias.given()) {
          unary(Function::clone, dtype, {part.bias},
                {part.result, part.rows, part.columns, part.stride});
          part.accumulate = true;
        }
        if (!multiply_with_openblas(dtype, part)) multiply_with_panels(dtype, part);
      });
}

}  // namespace spool::kernels
