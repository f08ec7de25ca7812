#include "kernels/elementwise/transpose.hpp"

#include <cstring>

#include "kernels/rows.hpp"
#include "kernels/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

// Elements are moved as bits, so `T` stands only for their size.
HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR
/// Shuffles are cheap only within 16 bytes.
template <class T>
inline constexpr int64_t square_side = 16 / sizeof(T);

/// A row of a square, followed by that row of each square below.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_square_rows(D d, Rows<const T> x) {
  if constexpr (hn::MaxLanes(D()) == square_side<T>) {
    return hn::LoadU(d, x.data);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_square_rows<decltype(half), T>(half, {x[hn::Lanes(half)], x.stride}),
                       load_square_rows(half, x));
  }
}

/// Transposes as many rows as `d` has lanes, a square's width at a time, and gives that width.
template <class D, class T>
HWY_INLINE int64_t transpose_strip(D d, Rows<const T> x, int64_t columns, Rows<T> y) {
  constexpr int64_t side = square_side<T>;
  int64_t left = 0;
  for (; left + side <= columns; left += side) {
    hn::Vec<D> rows[side];
    for (int64_t i = 0; i < side; ++i) rows[i] = load_square_rows<D, T>(d, {x[i] + left, x.stride});
    for (int64_t round = 1; round < side; round *= 2) {
      hn::Vec<D> next[side];
      for (int64_t i = 0; i < side / 2; ++i) {
        next[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + side / 2]);
        next[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + side / 2]);
      }
      for (int64_t i = 0; i < side; ++i) rows[i] = next[i];
    }
    for (int64_t i = 0; i < side; ++i) hn::StoreU(rows[i], d, y[left + i]);
  }
  return left;
}
#endif

/// In strips as tall as a vector, then as a square, and then an element at a time.
template <class T>
HWY_NOINLINE void transpose_tile(Rows<const T> x, int64_t rows, int64_t columns, Rows<T> y) {
  for (int64_t top = 0, height = 0; top < rows; top += height) {
    int64_t done = 0;
    height = rows - top;
#if HWY_TARGET != HWY_SCALAR
    if (height >= lanes<T>) {
      height = lanes<T>;
      done = transpose_strip(Tag<T>(), x.from(top), columns, Rows<T>{y.data + top, y.stride});
    } else if (height >= square_side<T>) {
      height = square_side<T>;
      done =
          transpose_strip(hn::Full128<T>(), x.from(top), columns, Rows<T>{y.data + top, y.stride});
    }
#endif
    for (int64_t j = done; j < columns; ++j) {
      for (int64_t i = top; i < top + height; ++i) std::memcpy(y[j] + i, x[i] + j, sizeof(T));
    }
  }
}

/// Rows that lie a power of two apart evict each other from the cache. Unless the result's rows are
/// close, a tile in between lets both arrays be touched in whole runs.
template <class T>
void transpose(int64_t rows, int64_t columns, In from, int64_t x_stride, Out to, int64_t y_stride) {
  constexpr int64_t side = 256 / sizeof(T), pitch = side + 64 / sizeof(T);
  HWY_ALIGN T tile[side * pitch];
  for (int64_t left = 0; left < columns; left += side) {
    const int64_t width = std::min(side, columns - left);
    for (int64_t top = 0; top < rows; top += side) {
      const int64_t height = std::min(side, rows - top);
      const Rows<const T> x{static_cast<const T*>(from) + top * x_stride + left, x_stride};
      const Rows<T> y{static_cast<T*>(to) + left * y_stride + top, y_stride};
      const bool direct = y_stride <= pitch;
      transpose_tile(x, height, width, direct ? y : Rows<T>{tile, pitch});
      for (int64_t j = 0; j < width && !direct; ++j)
        std::memcpy(y[j], tile + j * pitch, height * sizeof(T));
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
