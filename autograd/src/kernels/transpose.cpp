#include "kernels/transpose.hpp"

#include <cstring>

#include "kernels/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.hpp"

// Elements are moved as bits, so `T` stands only for their size.
HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

template <class T>
inline constexpr int64_t square_side = std::min<int64_t>(lanes<T>, 16 / sizeof(T));

template <class T>
HWY_INLINE void transpose_square(const T* x, int64_t x_stride, T* y, int64_t y_stride) {
#if HWY_TARGET == HWY_SCALAR
  (void)x_stride, (void)y_stride;
  std::memcpy(y, x, sizeof(T));
#else
  constexpr int64_t side = square_side<T>;
  const hn::FixedTag<T, side> d;
  hn::Vec<decltype(d)> rows[side];
  for (int64_t i = 0; i < side; ++i) rows[i] = hn::LoadU(d, x + i * x_stride);
  for (int64_t round = 1; round < side; round *= 2) {
    hn::Vec<decltype(d)> next[side];
    for (int64_t i = 0; i < side / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + side / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + side / 2]);
    }
    for (int64_t i = 0; i < side; ++i) rows[i] = next[i];
  }
  for (int64_t i = 0; i < side; ++i) hn::StoreU(rows[i], d, y + i * y_stride);
#endif
}

/// Rows that lie a power of two apart evict each other from the cache. A tile in between lets both
/// arrays be touched in whole runs.
template <class T>
void transpose(int64_t rows, int64_t columns, In from, int64_t x_stride, Out to, int64_t y_stride) {
  constexpr int64_t side = 256 / sizeof(T), square = square_side<T>;
  constexpr int64_t pitch = side + 64 / sizeof(T);
  HWY_ALIGN T tile[side * pitch];
  // The last tile or square overlaps the one before it, if it must.
  for (int64_t next_left = 0; next_left < columns; next_left += side) {
    const int64_t left = std::min(next_left, columns - square);
    const int64_t width = std::min(side, columns - left);
    for (int64_t next_top = 0; next_top < rows; next_top += side) {
      const int64_t top = std::min(next_top, rows - square);
      const int64_t height = std::min(side, rows - top);
      const T* const x = static_cast<const T*>(from) + top * x_stride + left;
      for (int64_t next_i = 0; next_i < height; next_i += square) {
        const int64_t i = std::min(next_i, height - square);
        for (int64_t next_j = 0; next_j < width; next_j += square) {
          const int64_t j = std::min(next_j, width - square);
          transpose_square(x + i * x_stride + j, x_stride, tile + j * pitch + i, pitch);
        }
      }
      T* const y = static_cast<T*>(to) + left * y_stride + top;
      for (int64_t j = 0; j < width; ++j)
        std::memcpy(y + j * y_stride, tile + j * pitch, height * sizeof(T));
    }
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void transpose(DType dtype, int64_t rows, int64_t columns, In x, int64_t x_stride, Out y,
               int64_t y_stride) {
  SPOOL_DISPATCH(dtype, transpose, rows, columns, x, x_stride, y, y_stride);
}

}  // namespace spool::kernels
#endif
