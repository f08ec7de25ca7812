#include "kernels/elementwise.hpp"

#include <cstring>
#include <type_traits>

#include "kernels/dispatch.hpp"
#include "kernels/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.hpp"
#include "kernels/widened-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace spool::kernels::HWY_NAMESPACE {
namespace {

// The end of a row is rare work, which is kept out of the many loops.
template <class T>
HWY_NOINLINE Vec<T> load_end(const T* x, int64_t count) {
  return Slot<T>{0, count}.load(x);
}

template <class T>
HWY_NOINLINE void store_end(Vec<T> v, T* y, int64_t count, bool adds) {
  const Slot<T> end{0, count};
  end.store(y, adds ? end.load(y) + v : v);
}

/// Reads a row a vector at a time. A repeated element is read from a vector of copies, with a step
/// of 0, so that one loop with no branches serves every kind of operand.
template <class T>
class Reader {
 public:
  HWY_INLINE Reader(const Run& x, int64_t row, T* copies)
      : at_(static_cast<const T*>(x.data) + row * x.stride), step_(x.repeated ? 0 : lanes<T>) {
    if (!x.repeated) return;
    hn::Store(hn::Set(Tag<T>(), *at_), Tag<T>(), copies);
    at_ = copies;
  }

  HWY_INLINE Vec<T> next() {
    const Vec<T> v = hn::LoadU(Tag<T>(), at_);
    at_ += step_;
    return v;
  }
  HWY_INLINE Vec<T> last(int64_t count) { return step_ == 0 ? next() : load_end(at_, count); }

 private:
  const T* at_;
  int64_t step_;
};

/// Stores `f(a, b)`, or `f(a)`. It works from copies, so the compiler knows no store changes them.
template <class T, class F>
HWY_INLINE void map_rows(const Run left, const Run right, const Destination to, const F& f) {
  constexpr bool is_binary = std::is_invocable_v<F, Vec<T>, Vec<T>>;
  const Tag<T> d;
  const int64_t rest = to.width % lanes<T>, whole = to.width - rest;
  HWY_ALIGN T copies[2][lanes<T>];
  for (int64_t row = 0; row < to.rows; ++row) {
    Reader<T> a(left, row, copies[0]);
    Reader<T> b(right, row, copies[1]);
    const auto result = [&](auto read) HWY_ATTR {
      if constexpr (is_binary) {
        return f(read(a), read(b));
      } else {
        return f(read(a));
      }
    };
    T* y = static_cast<T*>(to.data) + row * to.stride;
    for (const T* const end = y + whole; y != end; y += lanes<T>) {
      const Vec<T> v = result([](Reader<T>& x) HWY_ATTR { return x.next(); });
      hn::StoreU(to.accumulate ? hn::LoadU(d, y) + v : v, d, y);
    }
    if (rest > 0)
      store_end(result([=](Reader<T>& x) HWY_ATTR { return x.last(rest); }), y, rest,
                to.accumulate);
  }
}

template <class T>
void map_widened(Binary op, const Run& a, const Run& b, const Destination& y) {
  for (int64_t row = 0; row < y.rows; ++row) {
    widened_row(op, static_cast<const T*>(a.data) + row * a.stride, a.repeated ? 0 : 1,
                static_cast<const T*>(b.data) + row * b.stride, b.repeated ? 0 : 1,
                static_cast<T*>(y.data) + row * y.stride, y.width);
  }
}

template <class T>
void unary(Unary op, const Run& x, const Destination& y) {
  using V = Vec<T>;
  const auto map = [&](auto f) HWY_ATTR { map_rows<T>(x, {x.data}, y, f); };
  switch (op) {
    case Unary::Neg: return map([](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::Sign: return map([](V v) HWY_ATTR { return math::sign(v); });
    case Unary::Floor: return map([](V v) HWY_ATTR { return math::floor(v); });
    case Unary::Round: return map([](V v) HWY_ATTR { return hn::Round(v); });
    case Unary::Exp: return map([](V v) HWY_ATTR { return math::exp(v); });
    case Unary::Log: return map([](V v) HWY_ATTR { return math::log(v); });
    case Unary::Sqrt: return map([](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::Tanh: return map([](V v) HWY_ATTR { return math::tanh(v); });
    case Unary::Sigmoid: return map([](V v) HWY_ATTR { return math::sigmoid(v); });
    case Unary::Relu: return map([](V v) HWY_ATTR { return math::relu(v); });
    case Unary::Copy:
      if (x.repeated || y.accumulate) return map([](V v) HWY_ATTR { return v; });
      for (int64_t row = 0; row < y.rows; ++row) {
        std::memmove(static_cast<T*>(y.data) + row * y.stride,
                     static_cast<const T*>(x.data) + row * x.stride, y.width * sizeof(T));
      }
  }
}

template <class T>
void binary(Binary op, const Run& a, const Run& b, const Destination& y) {
  using V = Vec<T>;
  const auto map = [&](auto f) HWY_ATTR { map_rows<T>(a, b, y, f); };
  switch (op) {
    case Binary::Add: return map([](V u, V v) HWY_ATTR { return u + v; });
    case Binary::Sub: return map([](V u, V v) HWY_ATTR { return u - v; });
    case Binary::Mul: return map([](V u, V v) HWY_ATTR { return u * v; });
    case Binary::Div: return map([](V u, V v) HWY_ATTR { return u / v; });
    case Binary::FloorDivide:
    case Binary::Remainder:
    case Binary::Pow: return map_widened<T>(op, a, b, y);
    case Binary::LogAddExp: return map([](V u, V v) HWY_ATTR { return math::logaddexp(u, v); });
    case Binary::Maximum: return map([](V u, V v) HWY_ATTR { return math::maximum(u, v); });
    case Binary::Minimum: return map([](V u, V v) HWY_ATTR { return math::minimum(u, v); });
    case Binary::TanhSlope: return map([](V u, V v) HWY_ATTR { return math::tanh_slope(u, v); });
    case Binary::SigmoidSlope:
      return map([](V u, V v) HWY_ATTR { return math::sigmoid_slope(u, v); });
    case Binary::ReluSlope: return map([](V u, V v) HWY_ATTR { return math::relu_slope(u, v); });
  }
}

}  // namespace
}  // namespace spool::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spool::kernels {

namespace {

/// Joins rows that lie end to end, and calls `kernel` on each thread's part.
template <class Kernel>
void in_parts(DType dtype, const Run& a, const Run& b, const Destination& whole,
              const Kernel& kernel) {
  const auto joins = [&](const Run& x) { return x.stride == (x.repeated ? 0 : whole.width); };
  const bool one_row = whole.stride == whole.width && joins(a) && joins(b);
  const Destination y{whole.data, one_row ? 1 : whole.rows,
                      whole.width * (one_row ? whole.rows : 1), whole.stride, whole.accumulate};
  if (y.width == 0) return;
  if (y.rows * y.width < 2 * work_per_thread || y.stride == 0) return kernel(a, b, y);

  const bool by_rows = y.rows > 1;
  parallel_for(by_rows ? y.rows : y.width, by_rows ? y.width : 1, [&](int64_t begin, int64_t end) {
    const auto from_begin = [&](Run x) {
      x.data = x.data.plus(begin * (by_rows ? x.stride : x.repeated ? 0 : 1), dtype);
      return x;
    };
    Destination part = y;
    part.data = y.data.plus(begin * (by_rows ? y.stride : 1), dtype);
    (by_rows ? part.rows : part.width) = end - begin;
    kernel(from_begin(a), from_begin(b), part);
  });
}

}  // namespace

void unary(Unary op, DType dtype, const Run& x, const Destination& y) {
  in_parts(dtype, x, x, y, [&](const Run& part, const Run& /*the same*/, const Destination& to) {
    SPOOL_DISPATCH(dtype, unary, op, part, to);
  });
}

void binary(Binary op, DType dtype, const Run& a, const Run& b, const Destination& y) {
  if (y.rows == 1 && y.width > 0 && y.width < work_per_thread)
    return SPOOL_DISPATCH(dtype, binary, op, a, b, y);
  in_parts(dtype, a, b, y, [&](const Run& u, const Run& v, const Destination& to) {
    SPOOL_DISPATCH(dtype, binary, op, u, v, to);
  });
}

}  // namespace spool::kernels
#endif
