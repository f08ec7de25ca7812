#include "kernels/normalize.hpp"

#include <cmath>

#include "fused/normalize.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

kernels::Normalization problem_of(const Tensor& x, const Tensor& weight, NormalizeRule rule) {
  return {x.size(0), x.size(1), in(x), in(weight), rule.centered, rule.eps};
}

}  // namespace

Tensor composed::normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                NormalizeRule rule) {
  // A power of two changes no digit, and keeps huge squares in range.
  const double huge = x.dtype() == DType::Float32 ? 0x1p50 : 0x1p490;
  const Tensor unit = where(magnitude(x, 1) > huge, full({}, huge * std::sqrt(huge), x.dtype()), 1);
  const Tensor u = x / unit;
  const Tensor deviations = rule.centered ? u - mean(u, 1, {.keepdim = true}) : u;
  const Tensor variance = mean(deviations * deviations, 1, {.keepdim = true});
  const Tensor z = deviations * rsqrt(variance + rule.eps / unit / unit);
  const Tensor scaled = weight.defined() ? z * weight : z;
  return bias.defined() ? scaled + bias : scaled;
}

Tensor normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      NormalizeRule rule) {
  const OpName name = rule.centered ? OpName("layer_norm") : OpName("rms_norm");
  require_one_float_dtype(name.text, std::array{x, weight, bias});
  require(x.dim() == 2, "{}: expected [rows, features], got shape {}", name.text, x.shape());
  require_shape(name.text, "a weight", weight, {x.size(1)});
  require_shape(name.text, "a bias", bias, {x.size(1)});

  const std::array inputs{dense(x), dense(weight), dense(bias)};
  if (defers({x, weight, bias})) {
    return defer(name, {inputs[0], inputs[1], inputs[2]}, x.shape(), x.dtype(),
                 [rule](Arguments t) { return normalize_rows(t[0], t[1], t[2], rule); });
  }
  BuiltIn op(name, inputs);
  op.attribute("eps", rule.eps);
  for (const Tensor& input : inputs) op.save(input);
  Tensor y = empty(x.shape(), x.dtype());
  kernels::normalize(x.dtype(), problem_of(inputs[0], inputs[1], rule), in(inputs[2]), out(y));
  return op.record(std::move(y), [rule](const Backward& b) -> Gradients {
    if (is_grad_enabled()) {
      return b.through([&](const std::vector<Tensor>& t) {
        return std::vector{composed::normalize_rows(t[0], t[1], t[2], rule)};
      });
    }
    const Tensor dy = b.grad().contiguous();
    const Tensor dx = empty(dy.shape(), dy.dtype());
    const Tensor weight_terms = empty(dy.shape(), dy.dtype());
    kernels::normalize_backward(dy.dtype(), problem_of(b.saved(0), b.saved(1), rule), in(dy),
                                out(dx), out(weight_terms));
    return {dx, weight_terms, dy};
  });
}

}  // namespace spool
