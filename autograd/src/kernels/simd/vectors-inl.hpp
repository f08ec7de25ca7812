// Loops over arrays a vector at a time. Highway includes this once for each target.
#if defined(SPOOL_KERNELS_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOOL_KERNELS_VECTORS_INL
#undef SPOOL_KERNELS_VECTORS_INL
#else
#define SPOOL_KERNELS_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t lanes = sizeof(Vec<T>) / sizeof(T);

template <class T>
HWY_INLINE Vec<T> splat(double value) {
  return hn::Set(Tag<T>(), static_cast<T>(value));
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

/// One vector's worth of positions. The last of an array may be short: it loads zeros past the end
/// and stores nothing there, so an element's result never depends on where it sits.
template <class T>
struct Slot {
  int64_t at;
  int64_t size;

  HWY_INLINE bool full() const { return size - at >= lanes<T>; }

  HWY_INLINE Vec<T> load(const T* array) const {
    if (HWY_LIKELY(full())) return hn::LoadU(Tag<T>(), array + at);
#if HWY_MEM_OPS_MIGHT_FAULT
    T padded[lanes<T>] = {};
    std::copy(array + at, array + size, padded);
    return hn::LoadU(Tag<T>(), padded);
#else
    return hn::MaskedLoad(hn::FirstN(Tag<T>(), size - at), Tag<T>(), array + at);
#endif
  }

  HWY_INLINE void store(T* array, Vec<T> v) const {
    if (HWY_LIKELY(full())) return hn::StoreU(v, Tag<T>(), array + at);
#if HWY_MEM_OPS_MIGHT_FAULT
    T padded[lanes<T>];
    hn::StoreU(v, Tag<T>(), padded);
    std::copy_n(padded, size - at, array + at);
#else
    hn::BlendedStore(v, hn::FirstN(Tag<T>(), size - at), Tag<T>(), array + at);
#endif
  }

  HWY_INLINE void add_to(T* array, Vec<T> v) const { store(array, load(array) + v); }

  /// `v`, with `filler` past the end of the array.
  HWY_INLINE Vec<T> or_else(Vec<T> v, Vec<T> filler) const {
    return full() ? v : hn::IfThenElse(hn::FirstN(Tag<T>(), size - at), v, filler);
  }
};

/// `for (const auto s : Slots<T>{n}) s.store(y, s.load(x));` copies `n` elements.
template <class T>
struct Slots {
  int64_t size;
  int64_t at = 0;

  HWY_INLINE Slots begin() const { return *this; }
  HWY_INLINE int64_t end() const { return size; }
  HWY_INLINE bool operator!=(int64_t end) const { return at < end; }
  HWY_INLINE void operator++() { at += lanes<T>; }
  HWY_INLINE Slot<T> operator*() const { return {at, size}; }
};

/// The lanes' sums of `term(slot)`. Four run at once, since each addition must wait for the last.
template <class T, class Term>
HWY_INLINE Vec<T> sum_over(int64_t size, const Term& term) {
  Vec<T> a = splat<T>(0), b = a, c = a, d = a;
  int64_t at = 0;
  for (; at + 4 * lanes<T> <= size; at += 4 * lanes<T>) {
    const int64_t end = at + 4 * lanes<T>;
    a += term(Slot<T>{at, end});
    b += term(Slot<T>{at + lanes<T>, end});
    c += term(Slot<T>{at + 2 * lanes<T>, end});
    d += term(Slot<T>{at + 3 * lanes<T>, end});
  }
  for (const auto s : Slots<T>{size, at}) a += term(s);
  return (a + b) + (c + d);
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
