#pragma once

#include <algorithm>
#include <cstdint>

namespace spool::kernels {

/// A matrix whose rows start `stride` apart. A stride of 0 repeats one row.
template <class T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;

  T* operator[](int64_t row) const { return data + row * stride; }
  /// The rows from `row` on. No matrix gives no matrix.
  Rows from(int64_t row) const { return {given() ? (*this)[row] : nullptr, stride}; }
  bool given() const { return data != nullptr; }
  operator Rows<const T>() const { return {data, stride}; }
};

/// Copies `count` rows of `width` elements, or writes zeros if `from` is not given.
template <class T>
void copy_rows(std::type_identity_t<Rows<const T>> from, Rows<T> to, int64_t count, int64_t width) {
  for (int64_t row = 0; row < count; ++row) {
    if (from.given()) {
      std::copy_n(from[row], width, to[row]);
    } else {
      std::fill_n(to[row], width, T{0});
    }
  }
}

}  // namespace spool::kernels
