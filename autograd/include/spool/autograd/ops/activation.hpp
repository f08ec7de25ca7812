#pragma once

#include "spool/autograd/ops/math.hpp"

namespace spool {

Tensor relu(const Tensor& x);
/// The first half of `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t dim = -1);

struct ELUOptions {
  double alpha = 1;
};
/// `x` above 0, and `alpha (exp(x) - 1)` elsewhere.
Tensor elu(const Tensor& x, const ELUOptions& options = {});

struct LeakyReLUOptions {
  double negative_slope = 0.01;
};
Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options = {});

enum class Approximation : uint8_t { None, Tanh };
struct GELUOptions {
  Approximation approximate = Approximation::None;
};
Tensor gelu(const Tensor& x, const GELUOptions& options = {});

struct SoftplusOptions {
  double beta = 1;
  /// Where `beta x` is above this, the result is `x`.
  double threshold = 20;
};
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});

Tensor softmax(const Tensor& x, int64_t dim);
Tensor log_softmax(const Tensor& x, int64_t dim);

/// While `training`, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`.
/// The result never shares memory with `x`.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace spool
