#include "ops/elementwise.hpp"

namespace spool {

Tensor abs(const Tensor& x) {
  if (is_floating(x.dtype())) return elementwise(Function::abs, {x});
  return x.dtype() == DType::Bool ? x.clone() : maximum(x, -x);
}

Tensor sign(const Tensor& x) {
  if (is_floating(x.dtype())) return elementwise(Function::sign, {x});
  return x.dtype() == DType::Bool ? x.clone() : clamp(x, -1, 1);
}

Tensor floor(const Tensor& x) {
  return is_floating(x.dtype()) ? elementwise(Function::floor, {x}) : x.clone();
}

Tensor ceil(const Tensor& x) { return is_floating(x.dtype()) ? -floor(-x) : x.clone(); }

Tensor round(const Tensor& x) {
  return is_floating(x.dtype()) ? elementwise(Function::round, {x}) : x.clone();
}

Tensor pow(const Operand& base, const Operand& exponent) {
  const auto [x, e] = promote(base, exponent);
  if (exponent.tensor() == nullptr) {
    const auto power = exponent.number().to<double>();
    require(power >= 0 || is_floating(x.dtype()),
            "pow: an integer has no negative powers; convert it with .to()");
    if (power == 2) return x * x;
    if (power == 3) return is_floating(x.dtype()) ? elementwise(Function::cube, {x}) : x * x * x;
    if (power == 0.5) return sqrt(x);
    if (power == -0.5) return rsqrt(x);
  }
  return elementwise(Function::pow, {x, e});
}

Tensor clamp(const Tensor& x, const ClampOptions& bounds) {
  require(bounds.min || bounds.max, "clamp: expected a min, a max or both");
  if (!is_floating(x.dtype())) {
    const Tensor raised = bounds.min ? maximum(x, *bounds.min) : x;
    return bounds.max ? minimum(raised, *bounds.max) : raised;
  }
  const Tensor raised =
      bounds.min ? elementwise({Function::clamp_min, bounds.min->to<double>()}, {x}) : x;
  return bounds.max ? elementwise({Function::clamp_max, bounds.max->to<double>()}, {raised})
                    : raised;
}

}  // namespace spool
