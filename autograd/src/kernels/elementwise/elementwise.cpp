#include "kernels/elementwise/elementwise.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/simd/dispatch.hpp"
#include "runtime/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

template <class T>
constexpr T zeros[lanes<T>]{};

/// Rows of whole vectors. A repeated element is read from a vector of copies, with a step of 0, so
/// that one short loop serves every kind of operand.
template <class T>
struct Vectors {
  struct Source {
    const T* start;
    int64_t step;
    int64_t stride;
  };
  std::array<Source, 4> sources;
  T* results;
  int64_t rows;
  int64_t width;
  int64_t stride;
  bool adds;
};

/// It works from a copy, so the compiler knows that no store changes that, and drops the loads that
/// `f` does not use.
template <bool MayAdd, class T, class F>
HWY_NOINLINE void map_vectors(const Vectors<T>& given, F f) {
  const Tag<T> d;
  const auto [a, b, y, g] = given.sources;
  const auto [sources, results, rows, width, stride, adds] = given;
  for (int64_t row = 0; row < rows; ++row) {
    const T *pa = a.start + row * a.stride, *pb = b.start + row * b.stride;
    const T *py = y.start + row * y.stride, *pg = g.start + row * g.stride;
    for (T *to = results + row * stride, *end = to + width; to != end; to += lanes<T>) {
      Vec<T> result = f(hn::LoadU(d, pa), hn::LoadU(d, pb), hn::LoadU(d, py), hn::LoadU(d, pg));
      if (MayAdd && adds) result += hn::LoadU(d, to);
      hn::StoreU(result, d, to);
      pa += a.step, pb += b.step, py += y.step, pg += g.step;
    }
  }
}

/// `part` is 0 or 1 for that input's share, and 2 for the value.
template <class T>
HWY_NOINLINE void evaluate(const Mapping& f, size_t part, const Vectors<T>& v) {
  using V = Vec<T>;
  const double p = f.settings[0], q = f.settings[1];
  switch (f.function) {
#define SPOOL_SHARE(name, input)                               \
  map_vectors<true>(v, [=](V a, V b, V y, V g) HWY_ATTR {      \
    return formulas::share_of_##name<input>(g, y, a, b, p, q); \
  })
#define SPOOL_ROW(name, arity, ...)                             \
  case Function::name:                                          \
    if (part == 0) return SPOOL_SHARE(name, 0);                 \
    if ((arity) == 2 && part == 1) return SPOOL_SHARE(name, 1); \
    return map_vectors<false>(                                  \
        v, [=](V a, V b, V, V) HWY_ATTR { return formulas::value_of_##name(a, b, p, q); });
#include "spool/autograd/ops/elementwise.def"
#undef SPOOL_SHARE
  }
}

/// Copies the rows' ends, which are shorter than a vector, into whole vectors and back. It uses up
/// `v`.
template <class T>
HWY_INLINE void map_ends(const Mapping& f, size_t part, const Operands& x, Vectors<T>& v,
                         int64_t rest) {
  const Slot<T> end{0, rest};
  HWY_ALIGN T padded[5][lanes<T>];
  const int64_t done = std::exchange(v.width, lanes<T>), rows = std::exchange(v.rows, 1);
  const bool adds = std::exchange(v.adds, false);
  T* const results = std::exchange(v.results, padded[4]);
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      if (v.sources[i].step == 0) continue;
      const T* const from = x[i].data;
      hn::Store(end.load(from + row * x[i].stride + done), Tag<T>(), padded[i]);
      v.sources[i].start = padded[i];
    }
    evaluate(f, part, v);
    T* const y = results + row * v.stride + done;
    const Vec<T> result = hn::Load(Tag<T>(), padded[4]);
    end.store(y, adds ? end.load(y) + result : result);
  }
}

/// Copies are quicker through libc, and the widened functions are in long blocks.
template <class T>
bool map_by_rows(Function f, const Run& a, const Run& b, const Destination& y) {
  const bool copies = f == Function::clone && !a.repeated;
  if (!copies && f != Function::pow && f != Function::remainder && f != Function::floor_divide)
    return false;
  for (int64_t row = 0; row < y.rows; ++row) {
    const T* const from = static_cast<const T*>(a.data) + row * a.stride;
    T* const to = static_cast<T*>(y.data) + row * y.stride;
    if (copies) {
      std::memmove(to, from, y.width * sizeof(T));
    } else {
      widened_row(f, from, a.repeated ? 0 : 1, static_cast<const T*>(b.data) + row * b.stride,
                  b.repeated ? 0 : 1, to, y.width);
    }
  }
  return true;
}

template <class T>
void map_row_by_row(const Mapping& f, size_t part, Operands x, Destination y, bool adds);

template <class T>
void map(const Mapping& f, size_t part, const Operands& x, const Destination& y, bool adds) {
  if (part == 2 && map_by_rows<T>(f.function, x[0], x[1], y)) return;
  const int64_t rest = y.width % lanes<T>;
  HWY_ALIGN T copies[4][lanes<T>];
  Vectors<T> v{{{{}, {}, {}, {}}}, y.data, y.rows, y.width - rest, y.stride, adds};
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    v.sources[i] = {x[i].data, x[i].data.given() ? lanes<T> : 0, x[i].stride};
    if (!x[i].data.given()) v.sources[i].start = zeros<T>;
    if (HWY_LIKELY(!x[i].repeated)) continue;
    if (x[i].stride != 0 && y.rows > 1) return map_row_by_row<T>(f, part, x, y, adds);
    hn::Store(hn::Set(Tag<T>(), *v.sources[i].start), Tag<T>(), copies[i]);
    v.sources[i] = {copies[i], 0, 0};
  }
  if (v.width > 0) evaluate(f, part, v);
  if (rest > 0) map_ends(f, part, x, v, rest);
}

/// For an operand that repeats another element in each row.
template <class T>
HWY_NOINLINE void map_row_by_row(const Mapping& f, size_t part, Operands x, Destination y,
                                 bool adds) {
  for (int64_t rows = std::exchange(y.rows, 1); rows > 0; --rows) {
    map<T>(f, part, x, y, adds);
    y.data = y.data.plus(y.stride, dtype_of<T>());
    for (Run& run : x) run.data = run.data.plus(run.stride, dtype_of<T>());
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {
namespace {

bool is_short(const Destination& y) {
  return y.rows == 1 && y.width > 0 && y.width < work_per_thread;
}

/// Joins rows that lie end to end, and gives each thread a part.
void map_in_parts(const Mapping& f, size_t part, DType dtype, const Operands& x, Destination y,
                  bool adds) {
  const auto joins = [&](const Run& run) {
    return !run.data.given() || run.stride == (run.repeated ? 0 : y.width);
  };
  if (y.rows != 1 && y.stride == y.width && std::ranges::all_of(x, joins))
    y.width *= std::exchange(y.rows, 1);
  if (y.width == 0 || y.rows == 0) return;
  if (y.rows * y.width < 2 * work_per_thread)
    return SPOOL_DISPATCH(dtype, map, f, part, x, y, adds);

  const bool by_rows = y.rows > 1;
  parallel_for(by_rows ? y.rows : y.width, by_rows ? y.width : 1, [&](int64_t begin, int64_t end) {
    Operands from = x;
    for (Run& run : from) {
      if (run.data.given())
        run.data = run.data.plus(begin * (by_rows ? run.stride : run.repeated ? 0 : 1), dtype);
    }
    Destination to = y;
    to.data = y.data.plus(begin * (by_rows ? y.stride : 1), dtype);
    (by_rows ? to.rows : to.width) = end - begin;
    SPOOL_DISPATCH(dtype, map, f, part, from, to, adds);
  });
}

}  // namespace

void binary(const Mapping& f, DType dtype, const Run& a, const Run& b, const Destination& y) {
  // Member by member, since a wider load would wait for the caller's stores to reach the cache.
  const Operands x{Run{a.data, a.repeated, a.stride}, Run{b.data, b.repeated, b.stride}};
  if (is_short(y)) return SPOOL_DISPATCH(dtype, map, f, 2, x, y, false);
  map_in_parts(f, 2, dtype, x, y, false);
}

void share(const Mapping& f, size_t input, DType dtype, const Operands& x, const Destination& to,
           bool adds) {
  if (is_short(to)) return SPOOL_DISPATCH(dtype, map, f, input, x, to, adds);
  map_in_parts(f, input, dtype, x, to, adds);
}

}  // namespace spool::kernels
#endif
