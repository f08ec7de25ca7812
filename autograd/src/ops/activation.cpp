#include <numbers>

#include "ops/support.hpp"

namespace spool {
namespace {

// These three derivatives run at every step of most models, so each is one op and not three.

/// `gradient (1 - y²)`.
Tensor tanh_slope(const Tensor& gradient, const Tensor& y) {
  BuiltIn op("tanh_slope", {gradient, y});
  op.save(gradient);
  op.save(y);
  return op.record(
      raw::binary("tanh", Binary::TanhSlope, gradient, y), [](const Backward& b) -> Gradients {
        return {tanh_slope(b.grad(), b.saved(1)), -2 * b.grad() * b.saved(0) * b.saved(1)};
      });
}

/// `gradient y (1 - y)`.
Tensor sigmoid_slope(const Tensor& gradient, const Tensor& y) {
  BuiltIn op("sigmoid_slope", {gradient, y});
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
  BuiltIn op("relu_slope", {gradient, y});
  op.save(y);
  return op.record(raw::binary("relu", Binary::ReluSlope, gradient, y),
                   [](const Backward& b) -> Gradients {
                     return {relu_slope(b.grad(), b.saved(0)), zeros_like(b.grad())};
                   });
}

Tensor gelu_slope(const Tensor& x, const Curve& f) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (f.kind == Curve::Kind::Gelu)
    return 0.5 * (1 + erf(x / sqrt2)) + inv_sqrtpi / sqrt2 * x * exp(-0.5 * x * x);
  // This one is `x (1 + t) / 2`.
  const Tensor t = tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
  return 0.5 * (1 + t + x * (1 - t * t) * (sqrt2 * inv_sqrtpi) * (1 + 3 * 0.044715 * x * x));
}

}  // namespace

Tensor tanh(const Tensor& x) {
  if (defers({x})) return defer("tanh", tanh, x);
  BuiltIn op("tanh", {x});
  Tensor y = raw::unary(Unary::Tanh, as_float(x));
  op.save(y);
  return op.record(std::move(y), [](const Backward& b) -> Gradients {
    return {tanh_slope(b.grad(), b.saved(0))};
  });
}

Tensor sigmoid(const Tensor& x) {
  if (defers({x})) return defer("sigmoid", sigmoid, x);
  BuiltIn op("sigmoid", {x});
  Tensor y = raw::unary(Unary::Sigmoid, as_float(x));
  op.save(y);
  return op.record(std::move(y), [](const Backward& b) -> Gradients {
    return {sigmoid_slope(b.grad(), b.saved(0))};
  });
}

Tensor relu(const Tensor& x) {
  if (!is_floating(x.dtype())) return maximum(x, 0);
  if (defers({x})) return defer("relu", relu, x);
  BuiltIn op("relu", {x});
  Tensor y = raw::unary(Unary::Relu, x);
  op.save(y);
  return op.record(std::move(y), [](const Backward& b) -> Gradients {
    return {relu_slope(b.grad(), b.saved(0))};
  });
}

Tensor silu(const Tensor& x) {
  if (defers({x})) return x * sigmoid(x);  // these two need no tensors when they are put off
  return curve("silu", {Curve::Kind::Silu}, x, [](const Tensor& u, const Curve&) {
    const Tensor gate = sigmoid(u);
    return gate * (1 + u * (1 - gate));
  });
}

Tensor logsigmoid(const Tensor& x) {
  return curve("logsigmoid", {Curve::Kind::LogSigmoid}, x,
               [](const Tensor& u, const Curve&) { return sigmoid(-u); });
}

Tensor glu(const Tensor& x, int64_t dim) {
  const int64_t size = raw::axis_of(x.shape(), wrap_dim("glu", dim, x.shape())).size;
  require(size % 2 == 0, "glu: dim {} of shape {} does not split in halves", dim, x.shape());
  return slice(x, dim, 0, size / 2) * sigmoid(slice(x, dim, size / 2));
}

Tensor elu(const Tensor& x, const ELUOptions& options) {
  const Slope slope = [](const Tensor& u, const Curve& f) {
    // The side that is not chosen must not overflow, or its gradient of 0 would turn into NaN.
    return where(u > 0, 1, f.scale * exp(masked_fill(u, u > 0, 0)));
  };
  return curve("elu", {Curve::Kind::Elu, options.alpha}, x, slope, {"alpha"});
}

Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options) {
  const Slope slope = [](const Tensor& u, const Curve& f) {
    return where(u > 0, ones_like(u), f.scale);
  };
  return curve("leaky_relu", {Curve::Kind::LeakyRelu, options.negative_slope}, x, slope,
               {"negative_slope"});
}

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  if (options.approximate == Approximation::Tanh)
    return curve("gelu_tanh", {Curve::Kind::TanhGelu}, x, gelu_slope);
  return curve("gelu", {Curve::Kind::Gelu}, x, gelu_slope);
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  const Slope slope = [](const Tensor& u, const Curve& f) {
    return where(u * f.scale > f.threshold, 1, sigmoid(u * f.scale));
  };
  return curve("softplus", {Curve::Kind::Softplus, options.beta, options.threshold}, x, slope,
               {"beta", "threshold"});
}

Tensor dropout(const Tensor& x, double p, bool training) {
  require(p >= 0 && p <= 1, "dropout: p must be from 0 to 1, got {}", p);
  return training && p > 0 ? x * dropout_mask(x.shape(), p, x.dtype()) : x.clone();
}

}  // namespace spool
