#pragma once

#include <optional>

#include "spool/autograd/ops/operand.hpp"

/// @file
/// Elementwise functions. Integer inputs give Float32, except to `abs`, `sign`, `floor`, `ceil`,
/// `round`, `pow` and `clamp`.

namespace spool {

// `tanh`, `sigmoid`, `exp`, `log`, `sqrt` and their like are declared by their rows.
#define SPOOL_FUNCTION(name, value, share) Tensor name(const Tensor& x);
#define SPOOL_ROW(...)
#include "spool/autograd/ops/elementwise.def"

Tensor abs(const Tensor& x);
/// -1, 0 or 1, and 0 for NaN.
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// Halves go to the even neighbour.
Tensor round(const Tensor& x);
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
