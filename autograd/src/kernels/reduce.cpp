#include "kernels/reduce.hpp"

#include <cmath>
#include <functional>

#include "kernels/dispatch.hpp"
#include "kernels/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {

/// How many terms are added one after another before the sum is split in halves.
constexpr int64_t run_length = 64;

template <class T>
T sum_run(bool squares, const T* x, int64_t count) {
  if (count > run_length * lanes<T>) {
    const int64_t half = count / 2 / lanes<T> * lanes<T>;
    return sum_run(squares, x, half) + sum_run(squares, x + half, count - half);
  }
  Vec<T> total = splat<T>(0);
  for (const auto s : Slots<T>{count}) {
    const Vec<T> v = s.load(x);
    total += squares ? v * v : v;
  }
  return sum_of_lanes<T>(total);
}

template <class T>
void sum_rows(bool squares, const T* x, int64_t rows, int64_t width, T* y) {
  if (rows > run_length) {
    const int64_t half = rows / 2;
    const Scratch<T> rest(width);
    sum_rows(squares, x, half, width, y);
    sum_rows(squares, x + half * width, rows - half, width, rest.data());
    for (const auto s : Slots<T>{width}) s.add_to(y, s.load(rest.data()));
    return;
  }
  std::fill_n(y, width, T{0});
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto s : Slots<T>{width}) {
      const Vec<T> v = s.load(x + row * width);
      s.add_to(y, squares ? v * v : v);
    }
  }
}

template <class T>
void sum(bool squares, Axis axis, const T* x, T* y) {
  for (int64_t outer = 0; outer < axis.outer; ++outer) {
    const T* block = x + outer * axis.size * axis.inner;
    if (axis.inner == 1) {
      y[outer] = sum_run(squares, block, axis.size);
    } else {
      sum_rows(squares, block, axis.size, axis.inner, y + outer * axis.inner);
    }
  }
}

}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
void sum(DType dtype, Axis axis, In x, Out y) {
  if (is_floating(dtype)) return SPOOL_DISPATCH(dtype, sum, false, axis, x, y);
  const int64_t* values = x;
  int64_t* totals = y;
  axis.for_each_line([&](int64_t start) {
    uint64_t total = 0;
    for (int64_t i = 0; i < axis.size; ++i)
      total += static_cast<uint64_t>(values[start + i * axis.inner]);
    *totals++ = static_cast<int64_t>(total);
  });
}

void sum_of_squares(DType dtype, Axis axis, In x, Out y) {
  SPOOL_DISPATCH(dtype, sum, true, axis, x, y);
}

void running(Running op, DType dtype, Axis axis, In x, Out y) {
  with_element_type(dtype, [&]<class T>(T) {
    using Wide = std::conditional_t<std::floating_point<T>, double, uint64_t>;
    const T* values = x;
    T* totals = y;
    const auto fold = [&](auto identity, auto combine) {
      axis.for_each_line([&](int64_t start) {
        auto total = identity;
        for (int64_t at = start; at < start + axis.size * axis.inner; at += axis.inner) {
          total = combine(total, static_cast<decltype(total)>(values[at]));
          totals[at] = static_cast<T>(total);
        }
      });
    };
    if (op == Running::Sum) return fold(Wide{0}, std::plus());
    if (op == Running::Product) return fold(Wide{1}, std::multiplies());
    fold(-HUGE_VAL, [](double a, double b) {
      return std::max(a, b) + std::log1p(a == b ? 1 : std::exp(-std::abs(a - b)));
    });
  });
}

}  // namespace spool::kernels
#endif
