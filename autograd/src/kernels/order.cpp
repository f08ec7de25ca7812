#include "kernels/order.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <vector>

namespace spool::kernels {
namespace {

/// An integer that is ordered as the value is, with NaN above all, and -0 equal to 0.
template <class T>
int64_t rank_of(T value) {
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<int64_t>(static_cast<double>(value));
    return std::isnan(value) ? INT64_MAX : bits < 0 ? INT64_MIN - bits : bits;
  } else {
    return value;
  }
}

/// Goes through memory in order, with the best so far for every line at once. The first NaN wins.
template <class T, class Loses>
void extremes_of_lines(Axis axis, const T* x, int64_t* positions, const Loses& loses) {
  std::vector<std::conditional_t<std::same_as<T, bool>, uint8_t, T>> best(axis.inner);
  for (int64_t outer = 0; outer < axis.outer; ++outer, positions += axis.inner) {
    const T* const block = x + outer * axis.size * axis.inner;
    std::copy_n(block, axis.inner, best.begin());
    std::fill_n(positions, axis.inner, 0);
    const auto consider = [&](int64_t i, int64_t line) {
      const T value = block[i * axis.inner + line];
      if (loses(value, static_cast<T>(best[line])) || std::isnan(best[line])) return;
      best[line] = value;
      positions[line] = i;
    };
    if (axis.inner == 1) {
      for (int64_t i = 1; i < axis.size; ++i) consider(i, 0);
      continue;
    }
    for (int64_t i = 1; i < axis.size; ++i) {
      for (int64_t line = 0; line < axis.inner; ++line) consider(i, line);
    }
  }
}

}  // namespace

void position_of_extreme(bool largest, DType dtype, Axis axis, In x, Out positions) {
  with_element_type(dtype, [&]<class T>(T) {
    if (largest) return extremes_of_lines<T>(axis, x, positions, std::less_equal<T>());
    extremes_of_lines<T>(axis, x, positions, std::greater_equal<T>());
  });
}

void sorted_positions(bool descending, int64_t count, DType dtype, Axis axis, In x, Out positions) {
  std::vector<std::pair<int64_t, int64_t>> order(axis.size);  // ties go by position
  int64_t line = 0;
  axis.for_each_line([&](int64_t start) {
    with_element_type(dtype, [&]<class T>(T) {
      for (int64_t i = 0; i < axis.size; ++i) {
        const int64_t rank = rank_of(static_cast<const T*>(x)[start + i * axis.inner]);
        order[i] = {descending ? ~rank : rank, i};
      }
    });
    if (count < axis.size / 4) {
      std::partial_sort(order.begin(), order.begin() + count, order.end());
    } else {
      std::sort(order.begin(), order.end());
    }
    int64_t* first = static_cast<int64_t*>(positions) + line / axis.inner * count * axis.inner +
                     line % axis.inner;
    for (int64_t i = 0; i < count; ++i) first[i * axis.inner] = order[i].second;
    ++line;
  });
}

void upper_bounds(int64_t rows, int64_t width, const double* bounds, int64_t count,
                  const double* values, int64_t* positions) {
  for (int64_t i = 0; i < rows * count; ++i) {
    const double* row = bounds + i / count * width;
    positions[i] = std::upper_bound(row, row + width, values[i]) - row;
  }
}

}  // namespace spool::kernels
