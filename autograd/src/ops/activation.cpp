#include <numbers>

#include "ops/elementwise.hpp"

namespace spool {

Tensor relu(const Tensor& x) {
  return is_floating(x.dtype()) ? elementwise(Function::relu, {x}) : maximum(x, 0);
}

Tensor glu(const Tensor& x, int64_t dim) {
  const int64_t size = raw::axis_of(x.shape(), wrap_dim("glu", dim, x.shape())).size;
  require(size % 2 == 0, "glu: dim {} of shape {} does not split in halves", dim, x.shape());
  return slice(x, dim, 0, size / 2) * sigmoid(slice(x, dim, size / 2));
}

Tensor elu(const Tensor& x, const ELUOptions& options) {
  return on_floats({Function::elu, options.alpha}, x);
}

Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options) {
  return on_floats({Function::leaky_relu, options.negative_slope}, x);
}

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  if (options.approximate == Approximation::None) return on_floats(Function::gelu, x);
  constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return on_floats({Function::gelu_tanh, linear, 0.044715 * linear}, x);
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  return on_floats({Function::softplus, options.beta, options.threshold}, x);
}

Tensor dropout(const Tensor& x, double p, bool training) {
  require(p >= 0 && p <= 1, "dropout: p must be from 0 to 1, got {}", p);
  return training && p > 0 ? x * dropout_mask(x.shape(), p, x.dtype()) : x.clone();
}

}  // namespace spool
