#pragma once

#include "spool/autograd/ops/operand.hpp"

// Elementwise functions. Integer inputs give Float32, except to `abs`.
namespace spool {

Tensor abs(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);

}  // namespace spool
