#pragma once

#include "spool/autograd/grad_mode.hpp"
#include "spool/autograd/ops/order.hpp"

namespace spool::nn {

/// Over dim 0. The first of equal maxima gets the gradient, and only that needs its position.
inline Tensor maximum_of_rows(const Tensor& x) {
  return x.requires_grad() && is_grad_enabled() ? max(x, 0).values : amax(x, 0);
}

}  // namespace spool::nn
