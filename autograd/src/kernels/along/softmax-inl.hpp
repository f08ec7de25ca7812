// The softmax of one row, for the kernels that are built on it.
#if defined(SPOOL_KERNELS_SOFTMAX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOOL_KERNELS_SOFTMAX_INL
#undef SPOOL_KERNELS_SOFTMAX_INL
#else
#define SPOOL_KERNELS_SOFTMAX_INL
#endif

#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

/// `softmax(x) = exp(x - peak) / total`.
template <class T>
struct Normalizer {
  T peak;
  T total;
};

/// Writes `softmax(x)` to `y`, which may be `x`.
template <class T>
HWY_INLINE Normalizer<T> softmax_row(const T* x, T* y, int64_t count) {
  const Vec<T> lowest = splat<T>(-math::infinity);
  Vec<T> peaks = lowest;
  for (const auto s : Slots<T>{count}) peaks = hn::Max(peaks, s.or_else(s.load(x), lowest));
  const Vec<T> peak = hn::MaxOfLanes(Tag<T>(), peaks);

  Vec<T> totals = splat<T>(0);
  for (const auto s : Slots<T>{count}) {
    const Vec<T> weight = s.or_else(math::exp(s.load(x) - peak), splat<T>(0));
    s.store(y, weight);
    totals += weight;
  }
  const T total = sum_of_lanes<T>(totals);
  const Vec<T> scale = hn::Set(Tag<T>(), 1 / total);
  for (const auto s : Slots<T>{count}) s.store(y, s.load(y) * scale);
  return {hn::GetLane(peak), total};
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
