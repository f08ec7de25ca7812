#include "kernels/product/matrix_unit.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace spool::kernels {
namespace {

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

float half_of(float pair, int which) {
  return flushed(std::bit_cast<float>(std::bit_cast<uint32_t>(pair) >> (16 * which) << 16));
}

}  // namespace

#ifdef __x86_64__
bool cpu_has_matrix_unit() {
  static const bool has_it = [] {
    constexpr unsigned tiles_and_bfloat16 = 1U << 24 | 1U << 22;
    unsigned a = 0, b = 0, c = 0, features = 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &features) != 0 &&
           (features & tiles_and_bfloat16) == tiles_and_bfloat16;
  }();
  return has_it;
}

bool may_use_matrix_unit() {
  constexpr int request_permission = 0x1023, tile_data = 18;  // older headers lack their names
  static const bool may =
      cpu_has_matrix_unit() && syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  return may;
}
#else
bool cpu_has_matrix_unit() { return false; }
bool may_use_matrix_unit() { return false; }
#endif

void TwinUnit::copy(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  for (int64_t row = 0; row < tile_side; ++row)
    std::memcpy(to + row * to_stride, from + row * from_stride, tile_side * sizeof(float));
}

// The lower halves' products and the upper halves' are added up apart, and then join the sum.
void TwinUnit::multiply_add(Tile& sums, const Tile& left, const Tile& right) {
  for (int64_t row = 0; row < tile_side; ++row) {
    for (int64_t column = 0; column < tile_side; ++column) {
      std::array<float, 2> parts{};
      for (int64_t k = 0; k < tile_side; ++k) {
        for (const int half : {0, 1}) {
          parts[half] =
              flushed(std::fma(half_of(left[row * tile_side + k], half),
                               half_of(right[k * tile_side + column], half), parts[half]));
        }
      }
      float& sum = sums[row * tile_side + column];
      sum = flushed(sum + flushed(parts[0] + parts[1]));
    }
  }
}

}  // namespace spool::kernels
