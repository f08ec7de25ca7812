#include "kernels/elementwise/random.hpp"

#include <cmath>
#include <numbers>

#include "kernels/simd/dispatch.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/random.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.hpp"

// Bits are drawn a block at a time, and plain loops, which the compiler turns into vector code,
// make numbers of them.
HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t block = 256;

/// `bits[i] = random_bits(state, first + i * step)`, up to `count` or a little further.
HWY_NOINLINE void draw_bits(uint64_t state, int64_t first, int64_t step, int64_t count,
                            uint64_t* bits) {
  const int64_t ahead = HWY_TARGET <= HWY_AVX2 ? lanes<uint64_t> : count;
  for (int64_t i = 0; i < ahead; ++i) bits[i] = static_cast<uint64_t>(first + i * step);
#if HWY_TARGET <= HWY_AVX2  // narrower vectors multiply more slowly than scalars do
  const Tag<uint64_t> d;
  auto next = hn::Set(d, state + random_stride) + hn::LoadU(d, bits) * hn::Set(d, random_stride);
  const auto advance = hn::Set(d, static_cast<uint64_t>(ahead * step) * random_stride);
  for (int64_t i = 0; i < count; i += ahead, next += advance) {
    auto v = hn::Xor(next, hn::ShiftRight<30>(next)) * hn::Set(d, random_mixers[0]);
    v = hn::Xor(v, hn::ShiftRight<27>(v)) * hn::Set(d, random_mixers[1]);
    hn::StoreU(hn::Xor(v, hn::ShiftRight<31>(v)), d, bits + i);
  }
#else
  for (int64_t i = 0; i < count; ++i) bits[i] = random_bits(state, bits[i]);
#endif
}

template <class T>
void fill_uniform(uint64_t state, T* y, int64_t begin, int64_t end) {
  uint64_t bits[block];
  for (int64_t at = begin; at < end; at += block) {
    const int64_t count = std::min(block, end - at);
    draw_bits(state, at, 1, count, bits);
    for (int64_t i = 0; i < count; ++i) y[at + i] = unit_interval<T>(bits[i]);
  }
}

/// Box and Muller's transform.
template <class T>
void fill_normal(uint64_t state, T* y, int64_t begin, int64_t end) {
  uint64_t bits[block];
  T radii[block];
  for (int64_t at = begin; at < end; at += block) {
    const int64_t count = std::min(block, end - at);
    draw_bits(state, 2 * at, 2, count, bits);
    // One less a uniform draw. All 53 bits count when that is small, so the tails are whole.
    for (int64_t i = 0; i < count; ++i) {
      const auto high = static_cast<int32_t>(~bits[i] >> 33);
      const auto low = static_cast<int32_t>(~bits[i] >> 11 & 0x3fffff);
      radii[i] = static_cast<T>(high) * T{0x1p-31} + static_cast<T>(low + 1) * T{0x1p-53};
    }
    for (const auto s : Slots<T>{count})
      s.store(radii, hn::Sqrt(splat<T>(-2) * hn::Log(Tag<T>(), s.load(radii))));
    draw_bits(state, 2 * at + 1, 2, count, bits);
    for (int64_t i = 0; i < count; ++i) y[at + i] = unit_interval<T>(bits[i]);
    for (const auto s : Slots<T>{count}) {
      const Vec<T> angle = splat<T>(2 * std::numbers::pi) * s.load(y + at);
      s.store(y + at, s.load(radii) * hn::Cos(Tag<T>(), angle));
    }
  }
}

template <class T>
void fill_dropout_mask(uint64_t state, double p, T* y, int64_t begin, int64_t end) {
  const auto scale = static_cast<T>(p < 1 ? 1 / (1 - p) : 0);
  // A Float64 draw is at least `p` just if its 53 bits are at least this.
  const auto least = static_cast<uint64_t>(std::ceil(p * 0x1p53));
  uint64_t bits[block];
  for (int64_t at = begin; at < end; at += block) {
    const int64_t count = std::min(block, end - at);
    draw_bits(state, at, 1, count, bits);
    for (int64_t i = 0; i < count; ++i)
      y[at + i] = scale * static_cast<T>(static_cast<int32_t>((least - 1 - (bits[i] >> 11)) >> 63));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void fill_uniform(DType dtype, uint64_t state, Out y, int64_t count) {
  parallel_for(count, 2, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, fill_uniform, state, y, begin, end);
  });
}

void fill_normal(DType dtype, uint64_t state, Out y, int64_t count) {
  parallel_for(count, 8, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, fill_normal, state, y, begin, end);
  });
}

void fill_dropout_mask(DType dtype, uint64_t state, double p, Out y, int64_t count) {
  parallel_for(count, 2, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, fill_dropout_mask, state, p, y, begin, end);
  });
}

}  // namespace spool::kernels
#endif
