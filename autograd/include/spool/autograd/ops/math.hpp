#pragma once

#include <optional>

#include "spool/autograd/ops/operand.hpp"

/// @file
/// Elementwise functions. Integer inputs give Float32, except to `abs`, `sign`, `floor`, `round`,
/// `pow` and `clamp`.

namespace spool {

Tensor abs(const Tensor& x);
/// -1, 0 or 1, and 0 for NaN.
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
/// Halves go to the even neighbour.
Tensor round(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor erf(const Tensor& x);
/// Broadcasts and promotes as `*` does.
Tensor pow(const Operand& base, const Operand& exponent);
/// `log(exp(a) + exp(b))`, without overflow. It broadcasts.
Tensor logaddexp(const Operand& a, const Operand& b);

struct ClampOptions {
  std::optional<Scalar> min{};
  std::optional<Scalar> max{};
};

/// The gradient passes where `x` is strictly within the bounds.
Tensor clamp(const Tensor& x, const ClampOptions& bounds);
inline Tensor clamp(const Tensor& x, std::optional<Scalar> min, std::optional<Scalar> max) {
  return clamp(x, {min, max});
}

}  // namespace spool
