#include "ops/support.hpp"

namespace spool {
namespace {

Tensor batched_product(const Tensor& a, const Tensor& b) {
  const auto leading = [](const Tensor& x) { return x.shape().first(x.dim() - 2); };
  const Dims batch = raw::broadcast_shape("matmul", leading(a), leading(b));
  const auto spread = [&](const Tensor& x) {
    return raw::expand(x, batch.followed_by({x.size(-2), x.size(-1)}));
  };
  const Dims shape = batch.followed_by({a.size(-2), b.size(-1)});
  if (defers({a, b}))
    return defer("matmul", {a, b}, shape, a.dtype(),
                 [](Arguments t) { return matmul(t[0], t[1]); });
  BuiltIn op("matmul", {a, b});
  op.save_for(1, a);
  op.save_for(0, b);
  Tensor result = empty(shape, a.dtype());
  raw::matmul_into(spread(a), spread(b), result);
  return op.record(std::move(result), [](const Backward& back) -> Gradients {
    return {back.needs(0) ? matmul(back.grad(), transpose(back.saved(1), -1, -2)) : Tensor{},
            back.needs(1) ? matmul(transpose(back.saved(0), -1, -2), back.grad()) : Tensor{}};
  });
}

/// `[..., n]` as `[rows, n]`.
Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

Tensor times_matrix(const Tensor& x, const Tensor& matrix) {
  if (deferred::active()) return deferred::product(x, matrix, false, {});
  BuiltIn op("matmul", {x, matrix});
  op.save_for(1, x);
  op.save_for(0, matrix);
  return op.record(raw::times_matrix(x, matrix, false, {}), [](const Backward& b) -> Gradients {
    return {b.needs(0) ? linear(b.grad(), b.saved(1)) : Tensor{},
            b.needs(1) ? Gradient::product(b.saved(0), b.grad()) : Gradient{}};
  });
}

}  // namespace

Gradient Gradient::product(Tensor values, Tensor factor) {
  require(values.dim() > 0 && factor.dim() > 0 && values.dtype() == factor.dtype() &&
              std::equal(peek(values).shape.begin(), peek(values).shape.end() - 1,
                         peek(factor).shape.begin(), peek(factor).shape.end() - 1),
          "Gradient::product: expected the same dtype and leading dims, got {} {} and {} {}",
          values.dtype(), peek(values).shape, factor.dtype(), peek(factor).shape);
  if (is_grad_enabled() || values.numel() == 0 || factor.numel() == 0)
    return matmul(as_rows(values).t(), as_rows(factor));
  Gradient gradient(std::move(values));
  gradient.extent = Extent::Product;
  gradient.factor = std::move(factor);
  return gradient;
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_one_float_dtype("matmul", std::array{a, b});
  require(
      a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
      "matmul: shapes {} and {} do not multiply: the first's columns must equal the second's rows",
      peek(a).shape, peek(b).shape);
  if (b.dim() == 2) return times_matrix(a, b);
  if (b.dim() == 1) return a.dim() == 2 ? linear(b, a) : squeeze(matmul(a, unsqueeze(b, 1)), -1);
  return a.dim() == 1 ? squeeze(matmul(unsqueeze(a, 0), b), -2) : batched_product(a, b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require_one_float_dtype("linear", std::array{x, weight, bias});
  require(weight.dim() == 2, "linear: expected an [out, in] weight, got shape {}",
          peek(weight).shape);
  require(x.dim() > 0 && x.size(-1) == weight.size(1),
          "linear: expected {} features in the last dim, got shape {}", weight.size(1),
          peek(x).shape);
  require_shape("linear", "a bias", bias, {weight.size(0)});

  if (deferred::active()) return deferred::product(x, weight, true, bias);
  BuiltIn op("linear", {x, weight, bias});
  op.save_for(1, x);
  op.save_for(0, weight);
  return op.record(raw::times_matrix(x, weight, true, bias), [](const Backward& b) -> Gradients {
    return {b.needs(0) ? times_matrix(b.grad(), b.saved(1)) : Tensor{},
            b.needs(1) ? Gradient::product(b.grad(), b.saved(0)) : Gradient{}, b.grad()};
  });
}

}  // namespace spool
