#include <numbers>

#include "ops/support.hpp"

namespace spool {
namespace {

/// A function that is flat between its jumps.
Tensor staircase(OpName name, Unary kernel, const Tensor& x) {
  if (defers({x})) {
    return defer(name, {x}, x.shape(), x.dtype(),
                 [=](Arguments t) { return staircase(name, kernel, t[0]); });
  }
  BuiltIn op(name, {x});
  return op.record(raw::unary(kernel, x),
                   [](const Backward& b) -> Gradients { return {zeros_like(b.grad())}; });
}

/// `a - b`, but 0 between equal infinities.
Tensor gap_between(const Tensor& a, const Tensor& b) {
  const Tensor gap = a - b;
  return masked_fill(gap, isnan(gap) & (a == b), 0);
}

Tensor cube_of(const Tensor& x) {
  return curve("cube", {Curve::Kind::Cube}, x,
               [](const Tensor& u, const Curve&) { return 3 * u * u; });
}

/// `x`, with `value` where `base` is 0 and `condition` holds. Most often that is nowhere.
Tensor mended_at_zero(const Tensor& x, const Tensor& base, const Tensor& condition, double value) {
  if (!any(condition)) return x;
  const Tensor corner = (base == 0) & condition;
  return any(corner) ? masked_fill(x, corner, value) : x;
}

}  // namespace

Tensor abs(const Tensor& x) {
  if (!is_floating(x.dtype())) return x.dtype() == DType::Bool ? x.clone() : maximum(x, -x);
  return curve("abs", {Curve::Kind::Abs}, x,
               [](const Tensor& u, const Curve&) { return sign(u.detach()); });
}

Tensor sign(const Tensor& x) {
  if (!is_floating(x.dtype())) return x.dtype() == DType::Bool ? x.clone() : clamp(x, -1, 1);
  return staircase("sign", Unary::Sign, x);
}

Tensor floor(const Tensor& x) {
  return is_floating(x.dtype()) ? staircase("floor", Unary::Floor, x) : x.clone();
}

Tensor round(const Tensor& x) {
  return is_floating(x.dtype()) ? staircase("round", Unary::Round, x) : x.clone();
}

Tensor exp(const Tensor& x) {
  if (defers({x})) return defer("exp", exp, x);
  BuiltIn op("exp", {x});
  Tensor y = raw::unary(Unary::Exp, as_float(x));
  op.save(y);
  return op.record(std::move(y),
                   [](const Backward& b) -> Gradients { return {b.grad() * b.saved(0)}; });
}

Tensor expm1(const Tensor& x) {
  return curve("expm1", {Curve::Kind::Expm1}, x,
               [](const Tensor& u, const Curve&) { return exp(u); });
}

Tensor log(const Tensor& x) {
  if (defers({x})) return defer("log", log, x);
  BuiltIn op("log", {x});
  op.save(x);
  return op.record(raw::unary(Unary::Log, as_float(x)),
                   [](const Backward& b) -> Gradients { return {b.grad() / b.saved(0)}; });
}

Tensor sqrt(const Tensor& x) {
  if (defers({x})) return defer("sqrt", sqrt, x);
  BuiltIn op("sqrt", {x});
  Tensor y = raw::unary(Unary::Sqrt, as_float(x));
  op.save(y);
  return op.record(std::move(y),
                   [](const Backward& b) -> Gradients { return {b.grad() / (2 * b.saved(0))}; });
}

Tensor rsqrt(const Tensor& x) {
  return curve("rsqrt", {Curve::Kind::Rsqrt}, x,
               [](const Tensor& u, const Curve&) { return -0.5 * rsqrt(u) / u; });
}

Tensor log1p(const Tensor& x) {
  return curve("log1p", {Curve::Kind::Log1p}, x,
               [](const Tensor& u, const Curve&) { return 1 / (1 + u); });
}

Tensor sin(const Tensor& x) {
  return curve("sin", {Curve::Kind::Sin}, x, [](const Tensor& u, const Curve&) { return cos(u); });
}

Tensor cos(const Tensor& x) {
  return curve("cos", {Curve::Kind::Cos}, x, [](const Tensor& u, const Curve&) { return -sin(u); });
}

Tensor erf(const Tensor& x) {
  return curve("erf", {Curve::Kind::Erf}, x, [](const Tensor& u, const Curve&) {
    return 2 * std::numbers::inv_sqrtpi * exp(-u * u);
  });
}

Tensor pow(const Operand& base, const Operand& exponent) {
  const auto [x, e] = promote(base, exponent);
  if (exponent.tensor() == nullptr) {
    const auto power = exponent.number().to<double>();
    require(power >= 0 || is_floating(x.dtype()),
            "pow: an integer has no negative powers; convert it with .to()");
    if (power == 2) return x * x;
    if (power == 3) return is_floating(x.dtype()) ? cube_of(x) : x * x * x;
    if (power == 0.5) return sqrt(x);
    if (power == -0.5) return rsqrt(x);
  }
  if (defers({x, e})) return defer("pow", pow, x, e);
  BuiltIn op("pow", {x, e});
  op.save(x);
  op.save(e);
  const Tensor y = raw::binary("pow", Binary::Pow, x, e);
  op.save_for(1, y);
  return op.record(y, [](const Backward& b) -> Gradients {
    const Tensor u = b.saved(0);
    const Tensor v = b.saved(1);
    // At a base of 0 both slopes are limits, which the plain formulas give as 0 times infinity.
    return {b.needs(0) ? b.grad() * v * pow(u, mended_at_zero(v - 1, u, v == 0, 0)) : Tensor{},
            b.needs(1) ? b.grad() * b.saved(2) * log(mended_at_zero(u, u, v >= 0, 1)) : Tensor{}};
  });
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  const auto [x, y] = promote(a, b, DType::Float32);
  if (defers({x, y})) return defer("logaddexp", logaddexp, x, y);
  BuiltIn op("logaddexp", {x, y});
  op.save(x);
  op.save(y);
  return op.record(raw::binary("logaddexp", Binary::LogAddExp, x, y),
                   [](const Backward& back) -> Gradients {
                     const Tensor gap = gap_between(back.saved(0), back.saved(1));
                     return {back.grad() * sigmoid(gap), back.grad() * sigmoid(-gap)};
                   });
}

Tensor clamp(const Tensor& x, const ClampOptions& bounds) {
  require(bounds.min || bounds.max, "clamp: expected a min, a max or both");
  if (defers({x}) && is_floating(x.dtype()))
    return defer("clamp", {x}, x.shape(), x.dtype(),
                 [bounds](Arguments t) { return clamp(t[0], bounds); });
  BuiltIn op("clamp", {x});
  if (bounds.min) op.attribute("min", *bounds.min);
  if (bounds.max) op.attribute("max", *bounds.max);
  op.save(x);
  const Tensor raised = bounds.min ? maximum(x, *bounds.min) : x;
  return op.record(
      bounds.max ? minimum(raised, *bounds.max) : raised, [bounds](const Backward& b) -> Gradients {
        const Tensor input = b.saved(0);
        const Tensor g = bounds.min ? where(input > *bounds.min, b.grad(), 0) : b.grad();
        return {bounds.max ? where(input < *bounds.max, g, 0) : g};
      });
}

}  // namespace spool
