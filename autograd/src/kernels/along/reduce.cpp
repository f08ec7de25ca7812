#include "kernels/along/reduce.hpp"

#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels/simd/dispatch.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/along/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

/// How many terms are added one after another before the sum is split in halves.
constexpr int64_t run_length = 64;

template <Fold Op, class T>
struct Folder {
  using V = Vec<T>;
  static constexpr bool adds = Op < Fold::Max;

  static HWY_INLINE V identity() {
    return splat<T>(adds ? 0 : Op == Fold::Max ? -math::infinity : math::infinity);
  }
  static HWY_INLINE V term(const T* x) {
    const V v = hn::LoadU(Tag<T>(), x);
    return Op == Fold::Squares ? v * v : v;
  }
  /// Of equal extremes, the earlier stays.
  static HWY_INLINE V join(V earlier, V later) {
    if (adds) return earlier + later;
    return Op == Fold::Max ? math::maximum(later, earlier) : math::minimum(later, earlier);
  }

  /// Each lane's share of at least a vector of elements. Four totals run at once, since each step
  /// must wait for the last.
  static HWY_NOINLINE V lanes_of(const T* x, int64_t count) {
    constexpr int64_t n = lanes<T>;
    if (count > 4 * run_length * n) {
      const int64_t half = count / 2 / n * n;
      const V first = lanes_of(x, half);
      return join(first, lanes_of(x + half, count - half));
    }
    V a = identity(), b = a, c = a, d = a;
    int64_t at = 0;
    for (; at + 4 * n <= count; at += 4 * n) {
      a = join(a, term(x + at));
      b = join(b, term(x + at + n));
      c = join(c, term(x + at + 2 * n));
      d = join(d, term(x + at + 3 * n));
    }
    for (; at + n <= count; at += n) a = join(a, term(x + at));
    const auto counted = hn::FirstN(Tag<T>(), n - (count - at));
    b = join(b, hn::IfThenElse(counted, identity(), term(x + count - n)));
    return join(join(a, b), join(c, d));
  }

  static HWY_INLINE T line(const T* x, int64_t count) {
    const V v = lanes_of(x, count);
    if (adds) return sum_of_lanes<T>(v);
    if (!hn::AllFalse(Tag<T>(), hn::IsNaN(v))) return std::numeric_limits<T>::quiet_NaN();
    return hn::GetLane(Op == Fold::Max ? hn::MaxOfLanes(Tag<T>(), v) : hn::MinOfLanes(Tag<T>(), v));
  }

  /// Folds rows of at least a vector each, four at a time. A row's last vector overlaps the one
  /// before it, so its total is kept apart until the end.
  static HWY_NOINLINE void rows(const T* x, int64_t count, int64_t width, T* y) {
    const Tag<T> d;
    if (adds && count > run_length) {
      const int64_t half = count / 2;
      const Scratch<T> rest(width);
      parallel_for(2, half * width, [&](int64_t begin, int64_t end) HWY_ATTR {
        if (begin == 0) rows(x, half, width, y);
        if (end == 2) rows(x + half * width, count - half, width, rest.data());
      });
      for (const auto s : Slots<T>{width}) s.add_to(y, s.load(rest.data()));
      return;
    }
    const int64_t last = width - lanes<T>;
    V tail = identity();
    const auto take = [&](auto height) HWY_ATTR {
      const auto onto = [&](V total, int64_t at) HWY_ATTR {
        for (int64_t row = 0; row < height; ++row) total = join(total, term(x + row * width + at));
        return total;
      };
      for (; count >= height; count -= height, x += height * width) {
        for (int64_t at = 0; at < last; at += lanes<T>)
          hn::StoreU(onto(hn::LoadU(d, y + at), at), d, y + at);
        tail = onto(tail, last);
      }
    };
    for (int64_t at = 0; at < last; at += lanes<T>) hn::StoreU(tail, d, y + at);
    if constexpr (lanes<T> > 1) take(std::integral_constant<int64_t, 4>());
    take(std::integral_constant<int64_t, 1>());
    hn::StoreU(tail, d, y + last);
  }

  static void all(Axis axis, const T* x, T* y) {
    const int64_t block = axis.size * axis.inner;
    parallel_for(axis.outer, block, [&](int64_t begin, int64_t end) HWY_ATTR {
      for (int64_t outer = begin; outer < end; ++outer) {
        if (axis.inner == 1) {
          y[outer] = line(x + outer * block, axis.size);
        } else {
          rows(x + outer * block, axis.size, axis.inner, y + outer * axis.inner);
        }
      }
    });
  }
};

/// Returns whether it could: what lies end to end must fill a vector.
template <class T>
bool fold_vectors(Fold op, Axis axis, const T* x, T* y) {
  if (op == Fold::Product || axis.size == 0) return false;
  if ((axis.inner == 1 ? axis.size : axis.inner) < std::max<int64_t>(lanes<T>, 4)) return false;
  if (op == Fold::Sum) Folder<Fold::Sum, T>::all(axis, x, y);
  if (op == Fold::Squares) Folder<Fold::Squares, T>::all(axis, x, y);
  if (op == Fold::Max) Folder<Fold::Max, T>::all(axis, x, y);
  if (op == Fold::Min) Folder<Fold::Min, T>::all(axis, x, y);
  return true;
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

template <class Total, class T, class Join>
Total fold_line(const T* x, int64_t count, Total total, const Join& join) {
  for (int64_t i = 0; i < count; ++i) total = join(total, x[i]);
  return total;
}

/// Each multiplication must wait for the last, so several products run at once.
template <class T>
double product_of_line(const T* x, int64_t count) {
  std::array<double, 16> parts;
  parts.fill(1);
  int64_t at = 0;
  for (; at + std::ssize(parts) <= count; at += std::ssize(parts)) {
    for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] *= x[at + i];
  }
  const double rest = fold_line(x + at, count - at, 1.0, std::multiplies());
  return at == 0 ? rest : fold_line(parts.data(), std::ssize(parts), rest, std::multiplies());
}

/// Goes through memory in order, with a total for every line of a block at once.
template <class Total, class T, class Result, class Join>
void fold_scalars(Axis axis, const T* x, Result* y, Total identity, const Join& join) {
  if (axis.inner == 1) {
    for (int64_t outer = 0; outer < axis.outer; ++outer)
      y[outer] = static_cast<Result>(fold_line(x + outer * axis.size, axis.size, identity, join));
    return;
  }
  const Scratch<Total> scratch(axis.inner);
  Total* const totals = scratch.data();
  for (int64_t outer = 0; outer < axis.outer; ++outer, y += axis.inner) {
    std::fill_n(totals, axis.inner, identity);
    for (int64_t i = 0; i < axis.size; ++i, x += axis.inner) {
      for (int64_t line = 0; line < axis.inner; ++line) totals[line] = join(totals[line], x[line]);
    }
    for (int64_t line = 0; line < axis.inner; ++line) y[line] = static_cast<Result>(totals[line]);
  }
}

/// A sum that carries its rounding error along, as Float64 has no wider type to be summed in.
struct Compensated {
  Compensated operator+(double term) const {
    const double next = sum + term;
    const double taken = next - sum;
    return {next, error + ((sum - (next - taken)) + (term - taken))};
  }
  explicit operator double() const { return std::isfinite(sum) ? sum + error : sum; }

  double sum = 0;
  double error = 0;
};

template <class T>
void fold_floats(Fold op, Axis axis, const T* x, T* y) {
  using Sum = std::conditional_t<std::same_as<T, float>, double, Compensated>;
  constexpr T highest = std::numeric_limits<T>::infinity();
  switch (op) {
    case Fold::Sum: return fold_scalars(axis, x, y, Sum{}, [](Sum sum, T v) { return sum + v; });
    case Fold::Squares:
      return fold_scalars(axis, x, y, Sum{}, [](Sum sum, T v) { return sum + v * v; });
    case Fold::Max:
      return fold_scalars(axis, x, y, -highest,
                          [](T most, T v) { return std::isnan(v) ? v : std::max(most, v); });
    case Fold::Min:
      return fold_scalars(axis, x, y, highest,
                          [](T least, T v) { return std::isnan(v) ? v : std::min(least, v); });
    case Fold::Product:
      if (axis.inner != 1) return fold_scalars(axis, x, y, 1.0, std::multiplies());
      for (int64_t outer = 0; outer < axis.outer; ++outer)
        y[outer] = static_cast<T>(product_of_line(x + outer * axis.size, axis.size));
  }
}

/// Sums and products wrap around.
template <class T>
void fold_integers(Fold op, Axis axis, const T* x, Out y, T lowest, T highest) {
  int64_t* const wide = y;
  T* const same = static_cast<T*>(y.address);
  if (op == Fold::Sum) return fold_scalars(axis, x, wide, uint64_t{0}, std::plus());
  if (op == Fold::Product) return fold_scalars(axis, x, wide, uint64_t{1}, std::multiplies());
  if (op == Fold::Max)
    return fold_scalars(axis, x, same, lowest, [](T a, T b) { return std::max(a, b); });
  fold_scalars(axis, x, same, highest, [](T a, T b) { return std::min(a, b); });
}

}  // namespace

void fold(Fold op, DType dtype, Axis axis, In x, Out y) {
  if (dtype == DType::Bool)
    return fold_integers<uint8_t>(op, axis, static_cast<const uint8_t*>(x.address), y, 0, 1);
  if (dtype == DType::Int64) return fold_integers<int64_t>(op, axis, x, y, INT64_MIN, INT64_MAX);
  if (SPOOL_DISPATCH(dtype, fold_vectors, op, axis, x, y)) return;
  dtype == DType::Float32 ? fold_floats<float>(op, axis, x, y)
                          : fold_floats<double>(op, axis, x, y);
}

}  // namespace spool::kernels
#endif
