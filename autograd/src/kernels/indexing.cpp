#include "kernels/indexing.hpp"

#include <algorithm>

namespace spool::kernels {
namespace {

/// Calls `body(offset in the indexed array, offset in the other)` for each row.
template <class Body>
void for_each_row(Axis axis, std::span<const int64_t> index, const Body& body) {
  int64_t offset = 0;
  for (int64_t outer = 0; outer < axis.outer; ++outer) {
    for (const int64_t row : index) {
      body((outer * axis.size + row) * axis.inner, offset);
      offset += axis.inner;
    }
  }
}

template <class T>
void copy_row(const T* from, int64_t count, T* to) {
  if (count == 1) {  // common, and far cheaper than a call of memmove
    *to = *from;
  } else {
    std::copy_n(from, count, to);
  }
}

template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::floating_point<T>) return a + b;
  return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

}  // namespace

void take_rows(DType dtype, Axis axis, In x, std::span<const int64_t> index, Out picked) {
  with_element_type(dtype, [&]<class T>(T) {
    const T* from = x;
    T* to = picked;
    for_each_row(axis, index,
                 [=](int64_t row, int64_t i) { copy_row(from + row, axis.inner, to + i); });
  });
}

void put_rows(DType dtype, Axis axis, Out x, std::span<const int64_t> index, In rows) {
  with_element_type(dtype, [&]<class T>(T) {
    const T* from = rows;
    T* to = x;
    for_each_row(axis, index,
                 [=](int64_t row, int64_t i) { copy_row(from + i, axis.inner, to + row); });
  });
}

void add_rows(DType dtype, Axis axis, Out x, std::span<const int64_t> index, In rows) {
  with_element_type(dtype, [&]<class T>(T) {
    const T* from = rows;
    T* to = x;
    for_each_row(axis, index, [=](int64_t row, int64_t i) {
      for (int64_t j = 0; j < axis.inner; ++j) to[row + j] = wrapping_sum(to[row + j], from[i + j]);
    });
  });
}

}  // namespace spool::kernels
