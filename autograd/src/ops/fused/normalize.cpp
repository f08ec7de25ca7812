#include "kernels/along/normalize.hpp"

#include <cmath>

#include "fused/normalize.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

kernels::Normalization problem_of(const Tensor& x, const Tensor& weight, NormalizeRule rule) {
  return {x.size(0), x.size(1), in(x), in(weight), rule.centered, rule.eps};
}

struct NormalizeRows {
  const char* name;
  NormalizeRule rule;
  bool operator==(const NormalizeRows&) const = default;

  Layout shape(Inputs x) const {
    require_one_float_dtype(name, x);
    require(x[0].dim() == 2, "{}: expected [rows, features], got shape {}", name, x[0].shape());
    require_shape(name, "a weight", x[1], {x[0].size(1)});
    require_shape(name, "a bias", x[2], {x[0].size(1)});
    return like(x[0]);
  }
  Tensor compute(Forward& f) const {
    for (const Tensor& input : f.inputs()) f.save(input);
    Tensor y = f.empty();
    kernels::normalize(y.dtype(), problem_of(f[0], f[1], rule), in(f[2]), out(y));
    return y;
  }
  Gradients derivative(const Backward& b) const {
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
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.leading = 1, .shared = {1, 2}};
  }
  void settings(autograd::Settings& list) const { list.add("eps", rule.eps); }
};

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
  return apply(NormalizeRows{rule.centered ? "layer_norm" : "rms_norm", rule},
               {dense(x), dense(weight), dense(bias)});
}

}  // namespace spool
