#include "kernels/order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace spool::kernels {

void position_of_extreme(bool largest, DType dtype, Axis axis, In x, Out positions) {
  int64_t* next = positions;
  with_element_type(dtype, [&]<class T>(T) {
    axis.for_each_line([&](int64_t start) {
      const T* line = static_cast<const T*>(x) + start;
      int64_t best = 0;
      T extreme = line[0];
      for (int64_t i = 1; i < axis.size && !std::isnan(extreme); ++i) {
        const T value = line[i * axis.inner];
        if (largest ? value <= extreme : value >= extreme) continue;
        best = i;
        extreme = value;
      }
      *next++ = best;
    });
  });
}

void sorted_positions(bool descending, int64_t count, DType dtype, Axis axis, In x, Out positions) {
  std::vector<int64_t> order(axis.size);
  int64_t line = 0;
  with_element_type(dtype, [&]<class T>(T) {
    axis.for_each_line([&](int64_t start) {
      const T* values = static_cast<const T*>(x) + start;
      const auto less = [&](int64_t i, int64_t j) {
        return !std::isnan(values[i * axis.inner]) &&
               !(values[i * axis.inner] >= values[j * axis.inner]);
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + count, order.end(),
                        [&](int64_t i, int64_t j) {
                          return less(i, j) == less(j, i) ? i < j : less(i, j) != descending;
                        });
      int64_t* first = static_cast<int64_t*>(positions) + line / axis.inner * count * axis.inner +
                       line % axis.inner;
      for (int64_t i = 0; i < count; ++i) first[i * axis.inner] = order[i];
      ++line;
    });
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
