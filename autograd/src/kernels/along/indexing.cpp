#include "kernels/along/indexing.hpp"

#include <algorithm>
#include <type_traits>

namespace spool::kernels {
namespace {

template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::floating_point<T>) return a + b;
  return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

/// Calls `f(move)`, where `move(element of the indexed array, element of the other)` does `op`.
template <class T, class F>
void with_move(Move op, const F& f) {
  if (op == Move::Take) return f([](T& indexed, T& other) { other = indexed; });
  if (op == Move::Put) return f([](T& indexed, T& other) { indexed = other; });
  f([](T& indexed, T& other) { indexed = wrapping_sum(indexed, other); });
}

}  // namespace

void move_rows(Move op, DType dtype, Axis axis, Out x, std::span<const int64_t> index, Out rows) {
  with_element_type(dtype, [&]<class T>(T) {
    with_move<T>(op, [op, axis, index, x, rows](auto move) {
      T* other = rows;
      for (int64_t outer = 0; outer < axis.outer; ++outer) {
        T* const block = static_cast<T*>(x) + outer * axis.size * axis.inner;
        if (axis.inner == 1) {
          const int64_t* const at = index.data();
          const int64_t count = std::ssize(index);
#pragma GCC unroll 4
          for (int64_t i = 0; i < count; ++i) move(block[at[i]], other[i]);
          other += count;
          continue;
        }
        for (const int64_t at : index) {
          T* const row = block + at * axis.inner;
          if (op == Move::Take) {
            std::copy_n(row, axis.inner, other);
          } else if (op == Move::Put) {
            std::copy_n(other, axis.inner, row);
          } else {
            for (int64_t i = 0; i < axis.inner; ++i) row[i] = wrapping_sum(row[i], other[i]);
          }
          other += axis.inner;
        }
      }
    });
  });
}

bool move_elements(Move op, DType dtype, const Dims& shape, size_t dim, int64_t size,
                   const Strided<Out>& x, const Strided<In>& index, const Strided<Out>& values) {
  const Dims across = x.strides.with(dim, 0);
  bool in_range = true;
  for_each_row(shape, {&across, &index.strides, &values.strides}, [&](const Row& row) {
    with_element_type(dtype, [&]<class T>(T) {
      with_move<T>(op, [&](auto move) {
        T* const indexed = static_cast<T*>(x.data) + row.start[0];
        const int64_t* const at = static_cast<const int64_t*>(index.data) + row.start[1];
        T* const other = static_cast<T*>(values.data) + row.start[2];
        const int64_t count = row.count;
        const auto limit = static_cast<uint64_t>(size);
        const auto run = [&](auto step, auto stride, auto index_step, auto other_step) {
          int64_t i = 0;
          for (; i < count && static_cast<uint64_t>(at[i * index_step]) < limit; ++i)
            move(indexed[i * step + at[i * index_step] * stride], other[i * other_step]);
          in_range = in_range && i == count;
        };
        // Along the last dim of dense arrays, which is most common, nothing has to be multiplied.
        constexpr std::integral_constant<int64_t, 1> one;
        if (row.step == Offsets{0, 1, 1} && x.strides[dim] == 1)
          return run(std::integral_constant<int64_t, 0>(), one, one, one);
        run(row.step[0], x.strides[dim], row.step[1], row.step[2]);
      });
    });
  });
  return in_range;
}

bool all_below(std::span<const int64_t> index, int64_t size) {
  uint64_t signs = 0;
  for (const uint64_t at : index) signs |= at | (static_cast<uint64_t>(size) - 1 - at);
  return signs >> 63 == 0;
}

void true_positions(const bool* flags, std::span<int64_t> positions) {
  // Every position is written, and a false one is then overwritten: there is no branch on the data.
  size_t found = 0;
  for (int64_t i = 0; found < positions.size(); ++i) {
    positions[found] = i;
    found += static_cast<size_t>(flags[i]);
  }
}

}  // namespace spool::kernels
