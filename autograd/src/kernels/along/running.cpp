#include "kernels/along/running.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/memory.hpp"

namespace spool::kernels {
namespace {

/// `total = step(total, offset)` at each element, in the order of memory or against it.
template <class Total, class Step>
void sweep(Axis axis, bool backwards, Total identity, const Step& step) {
  const int64_t first = backwards ? (axis.size - 1) * axis.inner : 0;
  const int64_t stride = backwards ? -axis.inner : axis.inner;
  const Scratch<Total> scratch(axis.inner);
  Total* const totals = scratch.data();
  for (int64_t outer = 0; outer < axis.outer; ++outer) {
    int64_t at = outer * axis.size * axis.inner + first;
    if (axis.inner == 1) {
      // Each step must wait for the last, so two lines run at once.
      const int64_t apart = outer + 1 < axis.outer ? axis.size : 0;
      Total total = identity, next_total = identity;
      for (int64_t i = 0; i < axis.size; ++i, at += stride) {
        total = step(total, at);
        if (apart != 0) next_total = step(next_total, at + apart);
      }
      ++outer;
      continue;
    }
    std::fill_n(totals, axis.inner, identity);
    for (int64_t i = 0; i < axis.size; ++i, at += stride) {
      for (int64_t line = 0; line < axis.inner; ++line)
        totals[line] = step(totals[line], at + line);
    }
  }
}

template <class Total, class T, class Join>
void accumulate(Axis axis, bool backwards, const T* x, T* y, Total identity, const Join& join) {
  sweep(axis, backwards, identity, [=](Total total, int64_t at) {
    total = join(total, static_cast<Total>(x[at]));
    y[at] = static_cast<T>(total);
    return total;
  });
}

template <class Total, class T>
void running_as(Running op, Axis axis, const T* x, T* y) {
  if (op == Running::Sum) return accumulate(axis, false, x, y, Total{0}, std::plus());
  if (op == Running::Product) return accumulate(axis, false, x, y, Total{1}, std::multiplies());
  if constexpr (std::floating_point<T>) {
    accumulate(axis, false, x, y, -HUGE_VAL, [](double a, double b) {
      return std::max(a, b) + std::log1p(a == b ? 1 : std::exp(-std::abs(a - b)));
    });
  }
}

template <class T>
void carry_back_as(Axis axis, const T* x, const T* slopes, T* y) {
  if (slopes == nullptr) return accumulate(axis, true, x, y, 0.0, std::plus());
  sweep(axis, true, 0.0, [=](double carried, int64_t at) {
    const double total = x[at] + carried;
    y[at] = static_cast<T>(total);
    return total * slopes[at];
  });
}

}  // namespace

void running(Running op, DType dtype, Axis axis, In x, Out y) {
  if (dtype == DType::Float32) return running_as<double, float>(op, axis, x, y);
  if (dtype == DType::Float64) return running_as<double, double>(op, axis, x, y);
  running_as<uint64_t, int64_t>(op, axis, x, y);
}

void carry_back(DType dtype, Axis axis, In x, In slopes, Out y) {
  if (dtype == DType::Float32) return carry_back_as<float>(axis, x, slopes, y);
  carry_back_as<double>(axis, x, slopes, y);
}

}  // namespace spool::kernels
