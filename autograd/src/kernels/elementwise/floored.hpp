#pragma once

#include <cmath>
#include <cstdint>

// Python's `//` and `%`. C rounds a quotient towards 0, and these round it down.
namespace spool::kernels {

template <class T>
bool was_rounded_up(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

inline double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return was_rounded_up(rest, b) ? rest + b : rest;
}

/// Not `floor(a / b)`, which can round up to a whole number first: 1 // 0.1 is 9.
inline double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (was_rounded_up(rest, b) ? 1 : 0);
  return std::copysign(quotient, a / b);
}

// `b` is not 0. Dividing the least integer by -1 would trap, so it wraps as other integer ops do.
inline int64_t floored_remainder(int64_t a, int64_t b) {
  const int64_t rest = b == -1 ? 0 : a % b;
  return was_rounded_up(rest, b) ? rest + b : rest;
}

inline int64_t floored_quotient(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - (was_rounded_up(a % b, b) ? 1 : 0);
}

}  // namespace spool::kernels
