#include "kernels/elementwise/strided.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "kernels/elementwise/floored.hpp"
#include "kernels/elementwise/transpose.hpp"

namespace spool::kernels {
namespace {

/// `y[i] = f(row)(i, a[i], b[i])` along the first three arrays of each row. Steps of 0 and 1, which
/// are nearly all, get loops of their own, which the compiler turns into vector code.
template <class T, class Result, class F>
void map_plane(const Plane& whole, const T* a, const T* b, Result* y, const F& f) {
  const Plane plane = whole;  // a store of bytes could change anything that is not a copy
  const auto run = [&](auto step_a, auto step_b, auto step_y) {
    plane.for_each_row([=](const Row& row) {
      const T* const u = a + row.start[0];
      const T* const v = b + row.start[1];
      Result* const to = y + row.start[2];
      const auto element = f(row);
      const int64_t count = row.count;
      if constexpr (sizeof(T) == 1 && !std::integral<decltype(step_y)>) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) to[i] = element(i, u[i * step_a], v[i * step_b]);
      } else {
        for (int64_t i = 0; i < count; ++i)
          to[i * step_y] = element(i, u[i * step_a], v[i * step_b]);
      }
    });
  };
  constexpr std::integral_constant<int64_t, 0> zero;
  constexpr std::integral_constant<int64_t, 1> one;
  const auto [step_a, step_b, step_y, unused] = plane.first.step;
  if (step_y == 1 && step_a == 1 && step_b == 1) return run(one, one, one);
  if (step_y == 1 && step_a == 1 && step_b == 0) return run(one, zero, one);
  if (step_y == 1 && step_a == 0 && step_b == 1) return run(zero, one, one);
  run(step_a, step_b, step_y);
}

/// For `map_plane`: `f(a[i], b[i])`, whatever the row.
template <class F>
auto on_pairs(F f) {
  return [f](const Row&) { return [f](int64_t, auto p, auto q) { return f(p, q); }; };
}

/// Loops over bytes become vector code where loops over `bool` do not.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

template <class T>
const Stored<T>* stored(In x) {
  return static_cast<const Stored<T>*>(x.address);
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::floating_point<From> && std::same_as<To, int64_t>) {
#ifdef __x86_64__  // its own conversion needs no test
    if constexpr (sizeof(From) == 4) return _mm_cvttss_si64(_mm_set1_ps(value));
#endif
    if (!(std::abs(value) < From{0x1p63})) return std::numeric_limits<int64_t>::min();
  }
  return static_cast<To>(value);
}

template <class From, class To>
[[gnu::noinline]] void copy_run(const From* x, int64_t x_step, To* y, int64_t y_step,
                                int64_t count) {
  constexpr bool converts = !std::same_as<From, Stored<To>>;
  if (!converts && y_step == 1 && x_step == 1) {
    std::memmove(y, x, count * sizeof(To));
  } else if (y_step == 1 && x_step == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) y[i] = convert<To>(x[i]);
  } else if (!converts && y_step == 1 && x_step == 0) {
    // libc's zeroing has wider stores than this file's baseline.
    std::integral<To> && *x == 0 ? std::fill_n(y, count, To{})
                                 : std::fill_n(y, count, convert<To>(*x));
  } else if (!converts && y_step == 1 && x_step == -1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) y[i] = convert<To>(x[-i]);
  } else {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) y[i * y_step] = convert<To>(x[i * x_step]);
  }
}

/// A dim of some length along which the elements lie end to end.
std::optional<size_t> dense_dim(const Dims& shape, const Dims& strides) {
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (strides[dim] == 1 && shape[dim] >= narrow_row) return dim;
  }
  return std::nullopt;
}

/// Copies in tiles and returns true, if the two arrays lie end to end along different dims.
bool copy_transposed(const Dims& shape, DType dtype, const Strided<In>& x, const Strided<Out>& y) {
  const std::optional<size_t> read = dense_dim(shape, x.strides);
  const std::optional<size_t> written = dense_dim(shape, y.strides);
  if (dtype == DType::Bool || !read || !written || *read == *written) return false;
  for_each_row(
      shape.with(*read, 1).with(*written, 1), {&x.strides, &y.strides}, [&](const Row& row) {
        for (int64_t i = 0; i < row.count; ++i) {
          transpose(dtype, shape[*written], shape[*read],
                    x.data.plus(row.start[0] + i * row.step[0], dtype), x.strides[*written],
                    y.data.plus(row.start[1] + i * row.step[1], dtype), y.strides[*read]);
        }
      });
  return true;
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
T integer_result(Function op, T a, T b) {
  const auto u = static_cast<uint64_t>(a);
  const auto v = static_cast<uint64_t>(b);
  if (op == Function::add) return static_cast<T>(u + v);
  if (op == Function::sub) return static_cast<T>(u - v);
  if (op == Function::mul) return static_cast<T>(u * v);
  if (op == Function::floor_divide) return static_cast<T>(floored_quotient(int64_t{a}, int64_t{b}));
  if (op == Function::remainder) return static_cast<T>(floored_remainder(int64_t{a}, int64_t{b}));
  if (op == Function::pow) return static_cast<T>(integer_power(u, v));
  return op == Function::maximum ? std::max(a, b) : std::min(a, b);
}

template <class T>
void integer_plane(Function op, const Plane& plane, const T* a, const T* b, T* y) {
  const auto map = [&]<Function Op>() {
    map_plane(plane, a, b, y, on_pairs([](T p, T q) { return integer_result(Op, p, q); }));
  };
  if (op == Function::maximum) return map.template operator()<Function::maximum>();
  if (op == Function::minimum) return map.template operator()<Function::minimum>();
  if constexpr (std::same_as<T, int64_t>) {
    if (op == Function::add) return map.template operator()<Function::add>();
    if (op == Function::mul) return map.template operator()<Function::mul>();
  }
  plane.for_each_row([&](const Row& row) {
    for (int64_t i = 0; i < row.count; ++i) {
      y[row.start[2] + i * row.step[2]] =
          integer_result(op, a[row.start[0] + i * row.step[0]], b[row.start[1] + i * row.step[1]]);
    }
  });
}

/// The SIMD kernel reads and writes runs, so other steps pass through short buffers. Sums, which
/// gather the gradient of every slice, go straight.
template <class T>
void float_row(Function op, const Row& row, const T* a, const T* b, T* y) {
  const auto [step_a, step_b, step_y, unused] = row.step;
  if (op == Function::add) {
    // Loads go in batches, since one that follows a store to a like address has to wait for it.
    constexpr int64_t batch = 8;
    int64_t at = 0;
    for (; at + batch <= row.count; at += batch) {
      std::array<T, batch> sums;
      for (int64_t i = 0; i < batch; ++i) sums[i] = a[(at + i) * step_a] + b[(at + i) * step_b];
      for (int64_t i = 0; i < batch; ++i) y[(at + i) * step_y] = sums[i];
    }
    for (; at < row.count; ++at) y[at * step_y] = a[at * step_a] + b[at * step_b];
    return;
  }
  constexpr int64_t capacity = 256;
  std::array<T, capacity> u;
  std::array<T, capacity> v;
  for (int64_t first = 0; first < row.count; first += capacity) {
    const int64_t count = std::min(capacity, row.count - first);
    const auto run_of = [&](const T* x, int64_t step, T* buffer) {
      if (step == 0 || step == 1) return Run{{x + first * step}, step == 0};
      copy_run(x + first * step, step, buffer, 1, count);
      return Run{{buffer}};
    };
    binary(op, dtype_of<T>(), run_of(a, step_a, u.data()), run_of(b, step_b, v.data()),
           {step_y == 1 ? y + first : u.data()}, count);
    if (step_y != 1) copy_run(u.data(), 1, y + first * step_y, step_y, count);
  }
}

template <class T>
void float_plane(Function op, const Plane& plane, const T* a, const T* b, T* y) {
  const Offsets& start = plane.first.start;
  const Offsets& step = plane.first.step;
  if (step[0] > 1 || step[1] > 1 || step[2] > 1) {
    return plane.for_each_row([&](const Row& row) {
      float_row(op, row, a + row.start[0], b + row.start[1], y + row.start[2]);
    });
  }
  binary(op, dtype_of<T>(), {{a + start[0]}, step[0] == 0, plane.stride[0]},
         {{b + start[1]}, step[1] == 0, plane.stride[1]},
         {{y + start[2]}, plane.rows, plane.first.count, plane.stride[2]});
}

/// The flags are the fourth array.
template <class T>
void choose_plane(const Plane& plane, const uint8_t* flags, const T* a, const T* b, T* y) {
  if (plane.first.step[3] == 1) {
    return map_plane(plane, a, b, y, [flags](const Row& row) {
      return
          [chosen = flags + row.start[3]](int64_t i, T p, T q) { return chosen[i] != 0 ? p : q; };
    });
  }
  // Each flag chooses a run, which is the whole row if the flag is broadcast along it.
  plane.for_each_row([&](const Row& row) {
    const int64_t run = row.step[3] == 0 ? row.count : 1;
    for (int64_t i = 0; i < row.count; i += run) {
      const size_t side = flags[row.start[3] + i * row.step[3]] != 0 ? 0 : 1;
      const T* const from = (side == 0 ? a : b) + row.start[side] + i * row.step[side];
      T* const to = y + row.start[2] + i * row.step[2];
      if (run > 1) return copy_run(from, row.step[side], to, row.step[2], run);
      *to = *from;
    }
  });
}

}  // namespace

bool is_transposed(const Dims& shape, const Dims& strides) {
  return dense_dim(shape, strides).has_value() && strides.back() > 1 && shape.back() >= narrow_row;
}

void copy(const Dims& shape, DType from, const Strided<In>& x, DType to, const Strided<Out>& y) {
  if (from == to && copy_transposed(shape, to, x, y)) return;
  for_each_row(shape, {&x.strides, &y.strides}, [&](const Row& row) {
    with_element_type(from, [&]<class From>(From) {
      with_element_type(to, [&]<class To>(To) {
        copy_run(stored<From>(x.data) + row.start[0], row.step[0],
                 static_cast<To*>(y.data) + row.start[1], row.step[1], row.count);
      });
    });
  });
}

void binary(Function op, const Dims& shape, DType dtype, const Strided<In>& a, const Strided<In>& b,
            const Strided<Out>& y) {
  if (dtype == DType::Bool && op == Function::add) op = Function::maximum;
  if (dtype == DType::Bool && op == Function::mul) op = Function::minimum;
  for_each_plane(shape, {&a.strides, &b.strides, &y.strides}, [&](const Plane& plane) {
    with_element_type(dtype, [&]<class T>(T) {
      if constexpr (std::floating_point<T>) {
        float_plane<T>(op, plane, a.data, b.data, y.data);
      } else {
        integer_plane(op, plane, stored<T>(a.data), stored<T>(b.data),
                      static_cast<Stored<T>*>(y.data.address));
      }
    });
  });
}

void compare(Comparison op, const Dims& shape, DType dtype, const Strided<In>& a,
             const Strided<In>& b, const Strided<Out>& y) {
  for_each_plane(shape, {&a.strides, &b.strides, &y.strides}, [&](const Plane& plane) {
    with_element_type(dtype, [&]<class T>(T) {
      const auto map = [&](auto holds) {
        map_plane<T, bool>(plane, a.data, b.data, y.data, on_pairs(holds));
      };
      if (op == Comparison::Equal) return map(std::equal_to<T>());
      if (op == Comparison::NotEqual) return map(std::not_equal_to<T>());
      op == Comparison::Less ? map(std::less<T>()) : map(std::less_equal<T>());
    });
  });
}

void choose(const Dims& shape, DType dtype, const Strided<In>& condition, const Strided<In>& a,
            const Strided<In>& b, const Strided<Out>& y) {
  for_each_plane(shape, {&a.strides, &b.strides, &y.strides, &condition.strides},
                 [&](const Plane& plane) {
                   with_element_type(dtype, [&]<class T>(T) {
                     choose_plane(plane, stored<bool>(condition.data), stored<T>(a.data),
                                  stored<T>(b.data), static_cast<Stored<T>*>(y.data.address));
                   });
                 });
}

}  // namespace spool::kernels
