#include "fused/batch_norm.hpp"

#include <algorithm>

#include "ops/support.hpp"

namespace spool {
namespace {

/// With d the deviations and s their scale, dx = s weight (dy - mean(dy) - d s² mean(dy d)).
Gradients differentiate_columns(double eps, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{composed::batch_norm_rows(t[0], t[1], t[2], eps).y};
    });
  }
  const Tensor& dy = b.grad();
  const Tensor scale = b.saved(4);
  const int64_t count = dy.size(0);
  const Tensor dx =
      raw::binary("batch_norm", Function::sub, b.saved(0), b.saved(3));  // d, at first
  const Tensor d_bias = sum(dy, 0);
  const Tensor d_weight = sum(dy * dx, 0) * scale;
  raw::binary_into(Function::mul, dx, d_weight * scale / count, dx);
  raw::binary_into(Function::sub, dy, dx, dx);
  raw::binary_into(Function::sub, dx, d_bias / count, dx);
  raw::binary_into(Function::mul, dx, scale * b.saved(1), dx);
  return {dx, d_weight, d_bias};
}

}  // namespace

NormalizedColumns composed::batch_norm_rows(const Tensor& x, const Tensor& weight,
                                            const Tensor& bias, double eps) {
  const int64_t count = std::max<int64_t>(x.size(0), 1);
  const Tensor center = sum(x, 0) / count;
  const Tensor deviations = x - center;
  const Tensor variance = sum(pow(deviations.to(DType::Float64), 2), 0) / count;
  return {deviations * rsqrt(variance + eps).to(x.dtype()) * weight + bias, center.detach(),
          variance.detach()};
}

NormalizedColumns batch_norm_rows(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  double eps) {
  require_one_float_dtype("batch_norm", std::array{x, weight, bias});
  require(x.dim() == 2, "batch_norm: expected [rows, features], got shape {}", x.shape());
  const Tensor center = raw::sum_to(x, weight.shape()) / x.size(0);
  const Tensor y = raw::binary("batch_norm", Function::sub, x, center);
  const Tensor variance = raw::fold_to(Fold::Squares, y, weight.shape()) / x.size(0);
  if (!all(variance < infinity)) return composed::batch_norm_rows(x, weight, bias, eps);

  BuiltIn op("batch_norm", {x, weight, bias});
  op.attribute("eps", eps);
  const Tensor scale = rsqrt(variance + eps);
  raw::binary_into(Function::mul, y, scale * weight, y);
  raw::binary_into(Function::add, y, bias, y);
  for (const Tensor& kept : {x, weight, bias, center, scale}) op.save(kept);
  return {op.record(y, [eps](const Backward& b) { return differentiate_columns(eps, b); }), center,
          variance};
}

}  // namespace spool
