#pragma once

#include <type_traits>

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// SplitMix64's step between states.
inline constexpr uint64_t random_stride = 0x9e3779b97f4a7c15;
inline constexpr uint64_t random_mixers[]{0xbf58476d1ce4e5b9, 0x94d049bb133111eb};

/// Draw `i` after `state`, by SplitMix64 (Steele, Lea and Flood, 2014).
constexpr uint64_t random_bits(uint64_t state, uint64_t i) {
  uint64_t bits = state + (i + 1) * random_stride;
  bits = (bits ^ (bits >> 30)) * random_mixers[0];
  bits = (bits ^ (bits >> 27)) * random_mixers[1];
  return bits ^ (bits >> 31);
}

/// The top bits as a number in `[0, 1)`, with no rounding.
template <std::floating_point T>
constexpr T unit_interval(uint64_t bits) {
  constexpr int digits = sizeof(T) == 4 ? 24 : 53;
  using Whole = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  return static_cast<T>(static_cast<Whole>(bits >> (64 - digits))) /
         static_cast<T>(int64_t{1} << digits);
}

/// Each of these takes `count` draws, but `fill_normal` takes twice that.
void fill_uniform(DType dtype, uint64_t state, Out y, int64_t count);
void fill_normal(DType dtype, uint64_t state, Out y, int64_t count);
/// 0 with probability `p`, and `1 / (1 - p)` otherwise.
void fill_dropout_mask(DType dtype, uint64_t state, double p, Out y, int64_t count);

}  // namespace spool::kernels
