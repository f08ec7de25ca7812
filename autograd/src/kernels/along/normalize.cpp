#include "kernels/along/normalize.hpp"

#include <cmath>
#include <limits>

#include "kernels/simd/dispatch.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/along/normalize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE Vec<T> mean_of(Vec<T> totals, int64_t width) {
  return hn::SumOfLanes(Tag<T>(), totals) / splat<T>(static_cast<double>(width));
}

/// Writes `(x - mean) * scale` to `y`, and returns the scale.
template <class T>
Vec<T> standardize(const Normalization p, const T* x, T* y, bool shrunk = false) {
  const Vec<T> totals =
      sum_over<T>(p.centered ? p.width : 0, [&](Slot<T> s) HWY_ATTR { return s.load(x); });
  const Vec<T> mean = mean_of<T>(totals, p.width);
  const Vec<T> squares = sum_over<T>(p.width, [&](Slot<T> s) HWY_ATTR {
    const Vec<T> deviation = s.or_else(s.load(x) - mean, splat<T>(0));
    return deviation * deviation;
  });
  const Vec<T> variance = mean_of<T>(squares, p.width);
  if (!shrunk && !std::isfinite(hn::GetLane(variance))) {
    // A square has overflowed. A power of two brings it back, and changes no digit.
    const Vec<T> shrink = splat<T>(sizeof(T) == 4 ? 0x1p-75 : 0x1p-735);
    for (const auto s : Slots<T>{p.width}) s.store(y, s.load(x) * shrink);
    return standardize<T>(p, y, y, true) * shrink;
  }
  const Vec<T> scale =
      splat<T>(1) / hn::Sqrt(variance + splat<T>(shrunk ? std::numeric_limits<T>::min() : p.eps));
  for (const auto s : Slots<T>{p.width}) s.store(y, (s.load(x) - mean) * scale);
  return scale;
}

template <class T>
void normalize(Normalization p, int64_t begin, int64_t end, const T* bias, T* y) {
  const T* weight = p.weight;
  for (int64_t at = begin * p.width; at < end * p.width; at += p.width) {
    standardize<T>(p, static_cast<const T*>(p.x) + at, y + at);
    for (const auto s : Slots<T>{p.width}) {
      const Vec<T> scaled = weight != nullptr ? s.load(y + at) * s.load(weight) : s.load(y + at);
      s.store(y + at, bias != nullptr ? scaled + s.load(bias) : scaled);
    }
  }
}

/// With z the standardized row and g = dy weight, dx = scale (g - mean(g) - z mean(g z)).
template <class T>
void normalize_backward(Normalization p, int64_t begin, int64_t end, const T* dy, T* dx, T* terms) {
  const T* weight = p.weight;
  for (int64_t at = begin * p.width; at < end * p.width; at += p.width) {
    T* z = terms + at;
    const Vec<T> scale = standardize<T>(p, static_cast<const T*>(p.x) + at, z);
    const Vec<T> totals = sum_over<T>(p.width, [&](Slot<T> s) HWY_ATTR {
      const Vec<T> g = weight != nullptr ? s.load(dy + at) * s.load(weight) : s.load(dy + at);
      s.store(dx + at, g);
      return g;
    });
    const Vec<T> products =
        sum_over<T>(p.width, [&](Slot<T> s) HWY_ATTR { return s.load(dx + at) * s.load(z); });
    const Vec<T> shift = p.centered ? mean_of<T>(totals, p.width) : splat<T>(0);
    const Vec<T> along = mean_of<T>(products, p.width);
    for (const auto s : Slots<T>{p.width}) {
      s.store(dx + at, scale * hn::NegMulAdd(s.load(z), along, s.load(dx + at) - shift));
      s.store(z, s.load(z) * s.load(dy + at));
    }
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void normalize(DType dtype, const Normalization& problem, In bias, Out y) {
  parallel_for(problem.rows, 2 * problem.width, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, normalize, problem, begin, end, bias, y);
  });
}

void normalize_backward(DType dtype, const Normalization& problem, In dy, Out dx,
                        Out weight_terms) {
  parallel_for(problem.rows, 4 * problem.width, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, normalize_backward, problem, begin, end, dy, dx, weight_terms);
  });
}

}  // namespace spool::kernels
#endif
