#include <numbers>

#include "ops/support.hpp"

namespace spool {
namespace {

// These three derivatives run at every step of most models, so each is one op and not three.

/// `gradient (1 - y²)`.
Tensor tanh_slope(const Tensor& gradient, const Tensor& y) {
  Primitive op("tanh_slope", {gradient, y});
  op.save(gradient);
  op.save(y);
  return op.record(
      raw::binary("tanh", Binary::TanhSlope, gradient, y), [](const Backward& b) -> Gradients {
        return {tanh_slope(b.grad(), b.saved(1)), -2 * b.grad() * b.saved(0) * b.saved(1)};
      });
}

/// `gradient y (1 - y)`.
Tensor sigmoid_slope(const Tensor& gradient, const Tensor& y) {
  Primitive op("sigmoid_slope", {gradient, y});
  op.save(gradient);
  op.save(y);
  return op.record(raw::binary("sigmoid", Binary::SigmoidSlope, gradient, y),
                   [](const Backward& b) -> Gradients {
                     return {sigmoid_slope(b.grad(), b.saved(1)),
                             b.grad() * b.saved(0) * (1 - 2 * b.saved(1))};
                   });
}

/// `gradient` where `y` is above 0.
Tensor relu_slope(const Tensor& gradient, const Tensor& y) {
  Primitive op("relu_slope", {gradient, y});
  op.save(y);
  return op.record(raw::binary("relu", Binary::ReluSlope, gradient, y),
                   [](const Backward& b) -> Gradients {
                     return {relu_slope(b.grad(), b.saved(0)), zeros_like(b.grad())};
                   });
}

/// Composed, it would keep four tensors of a Transformer's widest size.
Tensor exact_gelu(const Tensor& x) {
  if (defers({x})) return defer("gelu", exact_gelu, x);
  Primitive op("gelu", {x});
  op.save(x);
  return op.record(raw::unary(Unary::Gelu, as_float(x)), [](const Backward& b) -> Gradients {
    if (!is_grad_enabled()) return {raw::binary("gelu", Binary::GeluSlope, b.grad(), b.saved(0))};
    return b.through([](const std::vector<Tensor>& t) {
      return std::vector{0.5 * t[0] * (1 + erf(t[0] / std::numbers::sqrt2))};
    });
  });
}

}  // namespace

Tensor tanh(const Tensor& x) {
  if (defers({x})) return defer("tanh", tanh, x);
  Primitive op("tanh", {x});
  const Tensor y = raw::unary(Unary::Tanh, as_float(x));
  op.save(y);
  return op.record(
      y, [](const Backward& b) -> Gradients { return {tanh_slope(b.grad(), b.saved(0))}; });
}

Tensor sigmoid(const Tensor& x) {
  if (defers({x})) return defer("sigmoid", sigmoid, x);
  Primitive op("sigmoid", {x});
  const Tensor y = raw::unary(Unary::Sigmoid, as_float(x));
  op.save(y);
  return op.record(
      y, [](const Backward& b) -> Gradients { return {sigmoid_slope(b.grad(), b.saved(0))}; });
}

Tensor relu(const Tensor& x) {
  if (!is_floating(x.dtype())) return maximum(x, 0);
  if (defers({x})) return defer("relu", relu, x);
  Primitive op("relu", {x});
  const Tensor y = raw::unary(Unary::Relu, x);
  op.save(y);
  return op.record(
      y, [](const Backward& b) -> Gradients { return {relu_slope(b.grad(), b.saved(0))}; });
}

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor logsigmoid(const Tensor& x) {
  if (defers({x})) return defer("logsigmoid", logsigmoid, x);
  Primitive op("logsigmoid", {x});
  op.save(x);
  const Tensor u = as_float(x);
  return op.record(minimum(u, 0) - log1p(exp(-abs(u))), [](const Backward& b) -> Gradients {
    return {b.grad() * sigmoid(-b.saved(0))};
  });
}

Tensor glu(const Tensor& x, int64_t dim) {
  const int64_t size = raw::axis_of(x.shape(), wrap_dim("glu", dim, x.shape())).size;
  require(size % 2 == 0, "glu: dim {} of shape {} does not split in halves", dim, x.shape());
  return slice(x, dim, 0, size / 2) * sigmoid(slice(x, dim, size / 2));
}

Tensor elu(const Tensor& x, const ELUOptions& options) {
  const Tensor positive = x > 0;
  return where(positive, x, options.alpha * expm1(masked_fill(x, positive, 0)));
}

Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options) {
  return where(x > 0, x, x * options.negative_slope);
}

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (options.approximate != Approximation::Tanh) return exact_gelu(x);
  return 0.5 * x * (1 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  const Tensor scaled = x * options.beta;
  const Tensor large = scaled > options.threshold;
  // The side that is not chosen must not overflow, or its gradient of 0 would turn into NaN.
  return where(large, x, log1p(exp(masked_fill(scaled, large, 0))) / options.beta);
}

Tensor dropout(const Tensor& x, double p, bool training) {
  require(p >= 0 && p <= 1, "dropout: p must be from 0 to 1, got {}", p);
  return training && p > 0 ? x * dropout_mask(x.shape(), p, x.dtype()) : x;
}

}  // namespace spool
