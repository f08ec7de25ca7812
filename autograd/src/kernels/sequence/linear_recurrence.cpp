#include "kernels/sequence/linear_recurrence.hpp"

#include "kernels/simd/dispatch.hpp"
#include "runtime/denormals.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sequence/linear_recurrence.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.hpp"

// A step's rows lie end to end, and line up with the start of the step before. So each position in
// a step is a recurrence of its own, and these run the positions from `begin` to `end`.
HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

template <class T>
void linear_recurrence(LinearRecurrence p, int64_t begin, int64_t end, const T* b, T* h) {
  const T* a = p.a;
  const T* before = p.initial;
  int64_t at = 0;
  for (const int64_t rows : p.batch_sizes) {
    for (const auto s : Slots<T>{std::min(end, rows * p.width), begin})
      s.store(h + at, hn::MulAdd(s.load(a + at), s.load(before), s.load(b + at)));
    before = h + at;
    at += rows * p.width;
  }
}

template <class T>
void linear_recurrence_backward(LinearRecurrence p, int64_t begin, int64_t end, const T* h,
                                const T* dh, T* da, T* db, T* carried) {
  const T* a = p.a;
  const T* initial = p.initial;
  int64_t at = p.tokens * p.width;
  for (size_t step = p.batch_sizes.size(); step-- > 0;) {
    const int64_t size = p.batch_sizes[step] * p.width;
    at -= size;
    const T* before = step == 0 ? initial : h + at - p.batch_sizes[step - 1] * p.width;
    for (const auto s : Slots<T>{std::min(end, size), begin}) {
      const Vec<T> total = s.load(dh + at) + s.load(carried);
      s.store(db + at, total);
      s.store(da + at, total * s.load(before));
      s.store(carried, total * s.load(a + at));
    }
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

template <class Body>
void over_positions(const LinearRecurrence& p, const Body& body) {
  if (p.tokens == 0) return;
  const int64_t sequences = p.batch_sizes[0];
  parallel_for(sequences * p.width, p.tokens / sequences, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    body(begin, end);
  });
}

}  // namespace

void linear_recurrence(DType dtype, const LinearRecurrence& problem, In b, Out h) {
  over_positions(problem, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, linear_recurrence, problem, begin, end, b, h);
  });
}

void linear_recurrence_backward(DType dtype, const LinearRecurrence& problem, In h, In dh, Out da,
                                Out db, Out d_initial) {
  over_positions(problem, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, linear_recurrence_backward, problem, begin, end, h, dh, da, db,
                   d_initial);
  });
}

}  // namespace spool::kernels
#endif
