#pragma once

#include "kernels/pointers.hpp"

namespace spool::kernels {

/// A function of one float whose value and slope each come from its input in one pass.
struct Curve {
  enum class Kind : uint8_t {
    Abs,
    Cube,
    Rsqrt,
    Expm1,
    Log1p,
    Sin,
    Cos,
    Erf,
    Silu,
    LogSigmoid,
    Elu,
    LeakyRelu,
    Gelu,
    TanhGelu,
    Softplus
  };

  Kind kind;
  /// ELU's alpha, the negative slope, or softplus's beta.
  double scale = 0;
  double threshold = 0;
};

/// `y = f(x)`, or `y = gradient f'(x)` if there is a gradient.
void curve(const Curve& f, DType dtype, In x, In gradient, Out y, int64_t count);

}  // namespace spool::kernels
