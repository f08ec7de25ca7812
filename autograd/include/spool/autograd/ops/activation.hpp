#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor relu(const Tensor& x);
Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

/// While `training`, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace spool
