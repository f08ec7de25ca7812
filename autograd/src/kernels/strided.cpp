#include "kernels/strided.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "kernels/floored.hpp"

namespace spool::kernels {
namespace {

/// One innermost run of N arrays: where it starts in each, and each one's step along it.
template <size_t N>
struct Row {
  std::array<int64_t, N> start{};
  std::array<int64_t, N> step{};
  int64_t count = 1;

  int64_t at(size_t array, int64_t i) const { return start[array] + i * step[array]; }
};

/// Calls `body` on each row, after merging the dims that every array lays out end to end.
template <size_t N>
void for_each_row(const Dims& shape, const std::array<const Dims*, N>& strides,
                  const std::function<void(const Row<N>&)>& body) {
  std::array<Row<N>, Dims::capacity + 1> loops;  // innermost first
  size_t depth = 0;
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (shape[dim] == 0) return;
    if (shape[dim] == 1) continue;
    Row<N> loop{.count = shape[dim]};
    bool merges = depth > 0;
    for (size_t a = 0; a < N; ++a) {
      loop.step[a] = (*strides[a])[dim];
      merges = merges && loop.step[a] == loops[depth - 1].step[a] * loops[depth - 1].count;
    }
    if (merges) {
      loops[depth - 1].count *= loop.count;
    } else {
      loops[depth++] = loop;
    }
  }

  Row<N> row = loops[0];
  std::array<int64_t, Dims::capacity + 1> counters{};
  for (size_t level = 0; level < std::max<size_t>(depth, 1);) {
    body(row);
    for (level = 1; level < depth; ++level) {
      const bool carries = ++counters[level] == loops[level].count;
      const int64_t move = carries ? 1 - loops[level].count : 1;
      for (size_t a = 0; a < N; ++a) row.start[a] += move * loops[level].step[a];
      if (!carries) break;
      counters[level] = 0;
    }
  }
}

/// `y[i] = f(i, a[i], b[i])` along the last three arrays of a row. Steps of 0 and 1, which are
/// nearly all, get loops of their own, which the compiler turns into vector code.
template <size_t N, class T, class Result, class F>
void map_row(const Row<N>& row, const T* a, const T* b, Result* y, const F& f) {
  const int64_t count = row.count;
  const auto run = [&](auto step_a, auto step_b, auto step_y) {
    const T* const u = a + row.start[N - 3];
    const T* const v = b + row.start[N - 2];
    Result* const to = y + row.start[N - 1];
    const F local = f;  // a store of bytes could change anything that is not a copy
    for (int64_t i = 0, end = count; i < end; ++i)
      to[i * step_y] = local(i, u[i * step_a], v[i * step_b]);
  };
  constexpr std::integral_constant<int64_t, 0> zero;
  constexpr std::integral_constant<int64_t, 1> one;
  const std::array steps{row.step[N - 3], row.step[N - 2], row.step[N - 1]};
  if (steps == std::array<int64_t, 3>{1, 1, 1}) return run(one, one, one);
  if (steps == std::array<int64_t, 3>{1, 0, 1}) return run(one, zero, one);
  if (steps == std::array<int64_t, 3>{0, 1, 1}) return run(zero, one, one);
  run(steps[0], steps[1], steps[2]);
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::floating_point<From> && std::same_as<To, int64_t>) {
    if (!(value >= From{-0x1p63} && value < From{0x1p63}))
      return std::numeric_limits<int64_t>::min();
  }
  return static_cast<To>(value);
}

template <class From, class To>
void copy_row(const Row<2>& row, const From* x, To* y) {
  if (row.step[1] == 1 && row.step[0] == 1) {
    std::transform(x + row.start[0], x + row.at(0, row.count), y + row.start[1], convert<To, From>);
  } else if (row.step[1] == 1 && row.step[0] == 0) {
    std::fill_n(y + row.start[1], row.count, convert<To>(x[row.start[0]]));
  } else {
    for (int64_t i = 0; i < row.count; ++i) y[row.at(1, i)] = convert<To>(x[row.at(0, i)]);
  }
}

/// A negative power of anything but 1 or -1 rounds to 0.
uint64_t integer_power(uint64_t base, uint64_t exponent) {
  if (static_cast<int64_t>(exponent) < 0 && base != 1 && base != ~uint64_t{0}) return 0;
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

template <class T>
T integer_result(Binary op, T a, T b) {
  const auto u = static_cast<uint64_t>(a);
  const auto v = static_cast<uint64_t>(b);
  if (op == Binary::Add) return static_cast<T>(u + v);
  if (op == Binary::Sub) return static_cast<T>(u - v);
  if (op == Binary::Mul) return static_cast<T>(u * v);
  if (op == Binary::FloorDivide) return static_cast<T>(floored_quotient(int64_t{a}, int64_t{b}));
  if (op == Binary::Remainder) return static_cast<T>(floored_remainder(int64_t{a}, int64_t{b}));
  if (op == Binary::Pow) return static_cast<T>(integer_power(u, v));
  return op == Binary::Maximum ? std::max(a, b) : std::min(a, b);
}

/// The SIMD kernel reads and writes runs, so other steps pass through short buffers.
template <class T>
void float_row(Binary op, const Row<3>& row, const T* a, const T* b, T* y) {
  const auto is_run = [&](size_t array) { return row.step[array] == 0 || row.step[array] == 1; };
  if (is_run(0) && is_run(1) && is_run(2)) {
    binary(op, dtype_of<T>(), {{a + row.start[0]}, row.step[0] == 0},
           {{b + row.start[1]}, row.step[1] == 0}, {y + row.start[2]}, row.count);
    return;
  }
  constexpr int64_t capacity = 256;
  std::array<T, capacity> u;
  std::array<T, capacity> v;
  for (int64_t first = 0; first < row.count; first += capacity) {
    const int64_t count = std::min(capacity, row.count - first);
    for (int64_t i = 0; i < count; ++i) {
      u[i] = a[row.at(0, first + i)];
      v[i] = b[row.at(1, first + i)];
    }
    binary(op, dtype_of<T>(), {{u.data()}}, {{v.data()}}, {u.data()}, count);
    for (int64_t i = 0; i < count; ++i) y[row.at(2, first + i)] = u[i];
  }
}

}  // namespace

void copy(const Dims& shape, DType from, const Strided<In>& x, DType to, const Strided<Out>& y) {
  with_element_type(from, [&]<class From>(From) {
    with_element_type(to, [&]<class To>(To) {
      for_each_row<2>(shape, {&x.strides, &y.strides},
                      [&](const Row<2>& row) { copy_row<From, To>(row, x.data, y.data); });
    });
  });
}

void binary(Binary op, const Dims& shape, DType dtype, const Strided<In>& a, const Strided<In>& b,
            const Strided<Out>& y) {
  with_element_type(dtype, [&]<class T>(T) {
    const T* u = a.data;
    const T* v = b.data;
    T* out = y.data;
    for_each_row<3>(shape, {&a.strides, &b.strides, &y.strides}, [&](const Row<3>& row) {
      if constexpr (std::floating_point<T>) {
        float_row(op, row, u, v, out);
      } else {
        const auto map = [&]<Binary Op>() {
          map_row(row, u, v, out, [](int64_t, T p, T q) { return integer_result(Op, p, q); });
        };
        if (op == Binary::Add) return map.template operator()<Binary::Add>();
        if (op == Binary::Mul) return map.template operator()<Binary::Mul>();
        if (op == Binary::Maximum) return map.template operator()<Binary::Maximum>();
        if (op == Binary::Minimum) return map.template operator()<Binary::Minimum>();
        map_row(row, u, v, out, [op](int64_t, T p, T q) { return integer_result(op, p, q); });
      }
    });
  });
}

void compare(Comparison op, const Dims& shape, DType dtype, const Strided<In>& a,
             const Strided<In>& b, const Strided<Out>& y) {
  with_element_type(dtype, [&]<class T>(T) {
    const T* u = a.data;
    const T* v = b.data;
    bool* out = y.data;
    for_each_row<3>(shape, {&a.strides, &b.strides, &y.strides}, [=](const Row<3>& row) {
      const auto map = [&](auto holds) {
        map_row(row, u, v, out, [holds](int64_t, T p, T q) { return holds(p, q); });
      };
      if (op == Comparison::Equal) return map(std::equal_to<T>());
      if (op == Comparison::NotEqual) return map(std::not_equal_to<T>());
      op == Comparison::Less ? map(std::less<T>()) : map(std::less_equal<T>());
    });
  });
}

void choose(const Dims& shape, DType dtype, const Strided<In>& condition, const Strided<In>& a,
            const Strided<In>& b, const Strided<Out>& y) {
  with_element_type(dtype, [&]<class T>(T) {
    const auto* flags = static_cast<const uint8_t*>(condition.data.address);
    const T* u = a.data;
    const T* v = b.data;
    T* out = y.data;
    for_each_row<4>(
        shape, {&condition.strides, &a.strides, &b.strides, &y.strides}, [=](const Row<4>& row) {
          const uint8_t* const first = flags + row.start[0];
          if (row.step[0] == 1)
            return map_row(row, u, v, out,
                           [first](int64_t i, T p, T q) { return first[i] != 0 ? p : q; });
          map_row(row, u, v, out, [first, step = row.step[0]](int64_t i, T p, T q) {
            return first[i * step] != 0 ? p : q;
          });
        });
  });
}

}  // namespace spool::kernels
