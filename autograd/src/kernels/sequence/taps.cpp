#include "kernels/sequence/taps.hpp"

#include "kernels/rows.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sequence/taps.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// `y = Σ weights[i] * x[index[i * step]]` for `Vectors` of the channels, added to `y` if `adds`.
template <class T, int Vectors>
HWY_INLINE void sum_channels(const Taps& p, const int64_t* index, int64_t step, int64_t count,
                             const T* weights, T* y, bool adds, Slot<T> first) {
  const auto slot = [&](int v) { return Slot<T>{first.at + v * lanes<T>, first.size}; };
  const T* const x = p.x;
  Vec<T> sums[Vectors];
  HWY_UNROLL(8) for (int v = 0; v < Vectors; ++v) sums[v] = splat<T>(0);
  for (int64_t i = 0; i < count; ++i, weights += p.channels) {
    if (index[i * step] == p.rows) continue;
    const T* const row = x + index[i * step] * p.channels;
    HWY_UNROLL(8)
    for (int v = 0; v < Vectors; ++v)
      sums[v] = hn::MulAdd(slot(v).load(weights), slot(v).load(row), sums[v]);
  }
  HWY_UNROLL(8)
  for (int v = 0; v < Vectors; ++v) slot(v).store(y, adds ? slot(v).load(y) + sums[v] : sums[v]);
}

/// The same for every channel.
template <class T>
void sum_rows(const Taps& p, const int64_t* index, int64_t step, int64_t count, const T* weights,
              T* y, bool adds) {
  constexpr int vectors = 8;  // each multiply-add must wait for the last
  constexpr int64_t wide = vectors * lanes<T>;
  int64_t at = 0;
  for (; at + wide <= p.channels; at += wide)
    sum_channels<T, vectors>(p, index, step, count, weights, y, adds, {at, at + wide});
  for (const auto s : Slots<T>{p.channels, at})
    sum_channels<T, 1>(p, index, step, count, weights, y, adds, s);
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void sum_over_taps(DType dtype, const Taps& p, In weights, Out y) {
  parallel_for(p.tokens, p.kernel * p.channels / 4, [&](int64_t begin, int64_t end) {
    for (int64_t t = begin; t < end; ++t) {
      SPOOL_DISPATCH(dtype, sum_rows, p, p.index + t * p.kernel, 1, p.kernel, weights,
                     y.plus(t * p.channels, dtype), false);
    }
  });
}

void sum_over_tokens(DType dtype, const Taps& p, In weights, Out y) {
  constexpr int64_t block = 16;  // tokens whose weights stay cached while the taps go by
  parallel_for(p.kernel, p.tokens * p.channels / 4, [&](int64_t begin, int64_t end) {
    for (int64_t t = 0; t < p.tokens; t += block) {
      for (int64_t k = begin; k < end; ++k) {
        SPOOL_DISPATCH(dtype, sum_rows, p, p.index + t * p.kernel + k, p.kernel,
                       std::min(block, p.tokens - t), weights.plus(t * p.channels, dtype),
                       y.plus(k * p.channels, dtype), true);
      }
    }
  });
}

}  // namespace spool::kernels
#endif
