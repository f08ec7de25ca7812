#include "kernels/sequence/scattered.hpp"

#include "kernels/simd/dispatch.hpp"
#include "runtime/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sequence/scattered.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// Also asks for a later row, whose place the CPU cannot guess.
template <class T>
HWY_INLINE const T* read_row(const ScatteredRows& rows, size_t i) {
  const auto at = [&](size_t row) { return static_cast<const T*>(rows.starts[row]) + rows.offset; };
  if (i + 8 < rows.starts.size()) prefetch(at(i + 8), rows.width * sizeof(T));
  return at(i);
}

template <class T>
void dot_each(ScatteredRows rows, const T* x, T* products) {
  for (size_t i = 0; i < rows.starts.size(); ++i) {
    const T* row = read_row<T>(rows, i);
    products[i] = sum_of_lanes<T>(
        sum_over<T>(rows.width, [&](Slot<T> s) HWY_ATTR { return s.load(row) * s.load(x); }));
  }
}

template <class T>
void weighted_sum(ScatteredRows rows, const T* weights, T* total) {
  std::fill_n(total, rows.width, T{0});
  for (size_t i = 0; i < rows.starts.size(); ++i) {
    const T* row = read_row<T>(rows, i);
    const Vec<T> weight = hn::Set(Tag<T>(), weights[i]);
    for (const auto s : Slots<T>{rows.width})
      s.store(total, hn::MulAdd(weight, s.load(row), s.load(total)));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void dot_each(DType dtype, const ScatteredRows& rows, In x, Out products) {
  SPOOL_DISPATCH(dtype, dot_each, rows, x, products);
}

void weighted_sum(DType dtype, const ScatteredRows& rows, In weights, Out total) {
  SPOOL_DISPATCH(dtype, weighted_sum, rows, weights, total);
}

}  // namespace spool::kernels
#endif
