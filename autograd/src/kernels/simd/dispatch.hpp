#pragma once

// Picks a kernel's build for this CPU at run time. Include this before any Highway header.
//
// Only targets with vectors of a fixed size are built. That lets kernels use operators and arrays
// of vectors, which SVE forbids; Arm runs the NEON build. The fallback is plain scalars, because
// Highway's emulated vectors divide by 0 to give 0.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_NEON_WITHOUT_AES | HWY_SCALAR))
#define HWY_BROKEN_EMU128 1

#include <hwy/detect_targets.h>

// Arm's baseline, which CPUs without AES run. In older releases of Highway that is HWY_NEON itself.
#ifndef HWY_NEON_WITHOUT_AES
#define HWY_NEON_WITHOUT_AES 0
#endif

#include <hwy/targets.h>

#include <type_traits>
#include <vector>

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// The Highway targets that are built and that this CPU runs, best first.
std::vector<int64_t> simd_targets();
/// The one in use: the best, unless a test has chosen another.
inline int64_t& simd_target() {
  static int64_t target = simd_targets().front();
  return target;
}

template <class Kernel>
[[gnu::always_inline]] inline Kernel build_for_this_cpu(Kernel baseline,
                                                        std::type_identity_t<Kernel> avx3,
                                                        std::type_identity_t<Kernel> avx2,
                                                        std::type_identity_t<Kernel> sse4,
                                                        std::type_identity_t<Kernel> neon) {
  const int64_t target = simd_target();
  if (target == HWY_AVX3) return avx3;
  if (target == HWY_AVX2) return avx2;
  if (target == HWY_SSE4) return sse4;
  return target == HWY_NEON ? neon : baseline;
}

}  // namespace spool::kernels

#define SPOOL_BUILD_OF(kernel)                                              \
  build_for_this_cpu(&HWY_STATIC_DISPATCH(kernel), HWY_CHOOSE_AVX3(kernel), \
                     HWY_CHOOSE_AVX2(kernel), HWY_CHOOSE_SSE4(kernel), HWY_CHOOSE_NEON(kernel))

/// Calls `kernel<float>` or `kernel<double>` from this CPU's Highway namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot be parenthesised
#define SPOOL_DISPATCH(dtype, kernel, ...)                                \
  ((dtype) == DType::Float32 ? SPOOL_BUILD_OF(kernel<float>)(__VA_ARGS__) \
                             : SPOOL_BUILD_OF(kernel<double>)(__VA_ARGS__))
// NOLINTEND(bugprone-macro-parentheses)
