#include "kernels/along/order.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/along/reduce.hpp"
#include "runtime/memory.hpp"

namespace spool::kernels {
namespace {

/// If there is a NaN, then that is the extreme.
template <class T>
bool matches(T value, T extreme) {
  return (value == extreme) | (value != value);  // NOLINT(misc-redundant-expression)
}

/// Skips whole blocks, which the compiler tests as vectors.
template <class T>
int64_t first_match(const T* x, int64_t count, T extreme) {
  constexpr int64_t block = 32;
  int64_t at = 0;
  for (; at + block <= count; at += block) {
    int32_t found = 0;
#pragma GCC unroll 1
    for (int64_t i = 0; i < block; ++i) found |= matches(x[at + i], extreme) ? -1 : 0;
    if (found != 0) break;
  }
  while (!matches(x[at], extreme)) ++at;
  return at;
}

/// From the last row up, so that the first match is the one that stays.
template <class Position, class T>
void first_matches(const T* x, int64_t rows, int64_t width, const T* extremes, Position* found) {
  for (int64_t row = rows; row-- > 0;) {
    const T* const values = x + row * width;
    for (int64_t i = 0; i < width; ++i) {
      const Position hit = matches(values[i], extremes[i]) ? -1 : 0;
      found[i] = (static_cast<Position>(row) & hit) | (found[i] & ~hit);
    }
  }
}

template <class T>
void locate(Axis axis, const T* x, T* extremes, int64_t* positions) {
  if (axis.inner == 1) {
    for (int64_t line = 0; line < axis.outer; ++line, x += axis.size) {
      positions[line] = first_match(x, axis.size, extremes[line]);
      extremes[line] = x[positions[line]];  // it may be the other zero
    }
    return;
  }
  const auto with = [&]<class Position>(Position) {
    const Scratch<Position> found(axis.inner, 0);
    for (int64_t at = 0; at < axis.outer * axis.inner; at += axis.inner) {
      first_matches(x + at * axis.size, axis.size, axis.inner, extremes + at, found.data());
      std::copy_n(found.data(), axis.inner, positions + at);
    }
  };
  axis.size <= INT32_MAX ? with(int32_t{}) : with(int64_t{});
}

/// An integer of no more bytes that is ordered as the value is, with NaN above all, and -0 equal
/// to 0.
template <class T>
uint64_t rank_of(T value) {
  if constexpr (std::floating_point<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
    const auto bits = std::bit_cast<Bits>(value + T{0});
    const Bits flipped = sign | (0 - bits / sign);
    return std::isnan(value) ? ~Bits{0} : bits ^ flipped;
  } else {
    return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
  }
}

/// A rank and a position, so that ties go by position.
using Ranked = std::vector<std::pair<uint64_t, int64_t>>;

/// A stable pass for each of the low `bytes` in which the ranks differ. No branch depends on them.
void radix_sort(Ranked& order, Ranked& spare, int64_t bytes) {
  spare.resize(order.size());
  uint64_t differing = 0;
  for (const auto& item : order) differing |= item.first ^ order[0].first;
  for (int64_t shift = 0; shift < 8 * bytes; shift += 8) {
    if ((differing >> shift & 255) == 0) continue;
    std::array<size_t, 256> places{};
    for (const auto& item : order) ++places[item.first >> shift & 255];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const auto& item : order) spare[places[item.first >> shift & 255]++] = item;
    order.swap(spare);
  }
}

/// Puts the least `count` in front, in order. Most items are turned away by one comparison.
void select_few(Ranked& order, int64_t count) {
  const auto end = order.begin() + count;
  std::sort(order.begin(), end);
  for (auto next = end; next != order.end(); ++next) {
    if (next->first >= end[-1].first) continue;
    auto place = end - 1;
    for (; place != order.begin() && next->first < place[-1].first; --place) *place = place[-1];
    *place = *next;
  }
}

}  // namespace

void first_extremes(bool largest, DType dtype, Axis axis, In x, Out values, Out positions) {
  fold(largest ? Fold::Max : Fold::Min, dtype, axis, x, values);
  with_element_type(dtype, [&]<class T>(T) { locate<T>(axis, x, values, positions); });
}

void sorted_positions(bool descending, int64_t count, DType dtype, int64_t rows, int64_t width,
                      In x, int64_t* positions) {
  Ranked order(width);
  Ranked spare;
  for (int64_t row = 0; row < rows && count > 0; ++row, positions += count) {
    with_element_type(dtype, [&]<class T>(T) {
      const T* const values = static_cast<const T*>(x) + row * width;
      const uint64_t reversal = descending ? ~uint64_t{0} : 0;
      for (int64_t i = 0; i < width; ++i) order[i] = {rank_of(values[i]) ^ reversal, i};
    });
    if (count <= 16) {
      select_few(order, count);
    } else if (count < width / 32) {
      std::partial_sort(order.begin(), order.begin() + count, order.end());
    } else if (width < 12 * element_size(dtype)) {
      std::sort(order.begin(), order.end());
    } else {
      radix_sort(order, spare, element_size(dtype));
    }
    for (int64_t i = 0; i < count; ++i) positions[i] = order[i].second;
  }
}

void weighted_positions(DType dtype, int64_t rows, int64_t width, In weights, int64_t count,
                        const double* fractions, int64_t* positions) {
  const Scratch<double> scratch(width);
  double* const bounds = scratch.data();
  const auto add_up = [&](const auto* row) {
    double total = 0;
    for (int64_t i = 0; i < width; ++i) bounds[i] = total += row[i];
    for (int64_t i = 0; i < width; ++i) bounds[i] /= total;  // the last is exactly 1
  };
  for (int64_t row = 0; row < rows; ++row, weights = weights.plus(width, dtype)) {
    dtype == DType::Float32 ? add_up(static_cast<const float*>(weights))
                            : add_up(static_cast<const double*>(weights));
    for (int64_t i = row * count; i < (row + 1) * count; ++i) {
      // Halving by arithmetic, since a branch here would be mispredicted half the time.
      int64_t first = 0;
      for (int64_t left = width; left > 1; left -= left / 2)
        first += left / 2 * static_cast<int64_t>(bounds[first + left / 2 - 1] <= fractions[i]);
      positions[i] = first;
    }
  }
}

}  // namespace spool::kernels
