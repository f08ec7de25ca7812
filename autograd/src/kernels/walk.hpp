#pragma once

#include <array>
#include <functional>
#include <initializer_list>

#include "spool/autograd/dims.hpp"

// The loops over up to four arrays of one shape and any strides. A stride of 0 broadcasts.
namespace spool::kernels {

template <class Pointer>
struct Strided {
  Pointer data;
  Dims strides;
};

/// A number of elements for each array.
using Offsets = std::array<int64_t, 4>;

/// A row shorter than this costs more to start than to run.
inline constexpr int64_t narrow_row = 8;

/// The innermost loop: where it starts in each array, and each one's step along it.
struct Row {
  Offsets start{};
  Offsets step{};
  int64_t count = 1;
};

/// The two innermost loops.
struct Plane {
  template <class F>
  void for_each_row(const F& f) const {
    Row row = first;
    for (int64_t i = 0; i < rows; ++i) {
      f(row);
      for (size_t a = 0; a < stride.size(); ++a) row.start[a] += stride[a];
    }
  }

  Row first;
  Offsets stride;
  int64_t rows;
};

/// Covers `shape` with rows that are as long as can be. Each dim is walked upwards.
void for_each_plane(const Dims& shape, std::initializer_list<const Dims*> strides,
                    const std::function<void(const Plane&)>& body);

template <class F>
void for_each_row(const Dims& shape, std::initializer_list<const Dims*> strides, const F& f) {
  for_each_plane(shape, strides, [&](const Plane& plane) { plane.for_each_row(f); });
}

}  // namespace spool::kernels
