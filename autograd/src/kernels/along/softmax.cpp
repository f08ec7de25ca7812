#include "kernels/along/softmax.hpp"

#include "kernels/along/reduce.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/along/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/along/softmax-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

template <class T>
void softmax(Softmax kind, int64_t begin, int64_t end, int64_t width, const T* x, T* y) {
  const auto is_hidden = [](T score) { return score == -math::infinity; };
  for (int64_t at = begin * width; at < end * width; at += width) {
    if (kind == Softmax::OrZeros && std::all_of(x + at, x + at + width, is_hidden)) {
      std::fill_n(y + at, width, T{0});
      continue;
    }
    const auto [peak, total] = softmax_row(x + at, y + at, width);
    if (kind != Softmax::Log) continue;
    const Vec<T> log_total = splat<T>(std::log(total));
    for (const auto s : Slots<T>{width})
      s.store(y + at, s.load(x + at) - splat<T>(peak) - log_total);
  }
}

template <class T>
void softmax_backward(int64_t rows, int64_t width, double scale, const T* y, T* gradients) {
  for (int64_t row = 0; row < rows; ++row, y += width, gradients += width) {
    Vec<T> products = splat<T>(0);
    for (const auto s : Slots<T>{width})
      products = hn::MulAdd(s.load(gradients), s.load(y), products);
    const Vec<T> mean = hn::SumOfLanes(Tag<T>(), products);
    for (const auto s : Slots<T>{width})
      s.store(gradients, (s.load(gradients) - mean) * s.load(y) * splat<T>(scale));
  }
}

template <class T>
void log_softmax_backward(int64_t rows, int64_t width, const T* y, T* gradients) {
  for (int64_t row = 0; row < rows; ++row, y += width, gradients += width) {
    T total;
    fold(Fold::Sum, dtype_of<T>(), {1, width, 1}, {gradients}, {&total});
    for (const auto s : Slots<T>{width})
      s.store(gradients, hn::NegMulAdd(math::exp(s.load(y)), splat<T>(total), s.load(gradients)));
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

void softmax_backward(DType dtype, int64_t rows, int64_t width, double scale, In y, Out gradients) {
  SPOOL_DISPATCH(dtype, softmax_backward, rows, width, scale, y, gradients);
}

void softmax_backward(DType dtype, Softmax kind, int64_t rows, int64_t width, In y, Out gradients) {
  parallel_for(rows, softmax_cost * width, [&](int64_t begin, int64_t end) {
    const In outputs = y.plus(begin * width, dtype);
    const Out part = gradients.plus(begin * width, dtype);
    if (kind != Softmax::Log) return softmax_backward(dtype, end - begin, width, 1, outputs, part);
    SPOOL_DISPATCH(dtype, log_softmax_backward, end - begin, width, outputs, part);
  });
}

void softmax(DType dtype, Softmax kind, int64_t rows, int64_t width, In x, Out y) {
  parallel_for(rows, softmax_cost * width, [&](int64_t begin, int64_t end) {
    SPOOL_DISPATCH(dtype, softmax, kind, begin, end, width, x, y);
  });
}

}  // namespace spool::kernels
#endif
