#pragma once

#include <cstdint>

#include "spool/autograd/dtype.hpp"
#include "spool/autograd/error.hpp"

namespace spool {

/// One number of any type. Integers stay exact.
class Scalar {
 public:
  constexpr Scalar() = default;

  template <Number T>
  constexpr Scalar(T value) : dtype_(dtype_of<T>()) {
    if constexpr (std::integral<T>) {
      integer_ = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): a number
    } else {
      real_ = static_cast<double>(value);
    }
  }

  /// The dtype of a tensor made from this number: Bool, Int64 or Float32.
  constexpr DType default_dtype() const { return is_floating(dtype_) ? DType::Float32 : dtype_; }

  /// The value as a `T`. Throws if `T` is an integer type and the value is NaN or too large.
  template <Number T>
  T to() const {
    if constexpr (dtype_of<T>() == DType::Int64) {
      const int64_t whole = is_floating(dtype_) ? truncated() : integer_;
      require(Scalar(static_cast<T>(whole)).integer_ == whole,
              "{} does not fit in the integer type asked for; use int64_t", whole);
      return static_cast<T>(whole);
    } else {
      return is_floating(dtype_) ? static_cast<T>(real_) : static_cast<T>(integer_);
    }
  }

 private:
  int64_t truncated() const;

  double real_ = 0;
  int64_t integer_ = 0;
  DType dtype_ = DType::Int64;
};

}  // namespace spool
