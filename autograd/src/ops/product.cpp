#include "ops/support.hpp"

namespace spool {
namespace {

Tensor batched_product(const Tensor& a, const Tensor& b) {
  const auto leading = [](const Tensor& x) { return x.shape().first(x.dim() - 2); };
  const Dims batch = raw::broadcast_shape("matmul", leading(a), leading(b));
  const auto spread = [&](const Tensor& x) {
    return raw::expand(x, batch.followed_by({x.size(-2), x.size(-1)}));
  };
  Primitive op("matmul", {a, b});
  op.save_for(1, a);
  op.save_for(0, b);
  Tensor result = empty(batch.followed_by({a.size(-2), b.size(-1)}), a.dtype());
  raw::matmul_into(spread(a), spread(b), result);
  return op.record(std::move(result), [](const Backward& back) -> Gradients {
    return {back.needs(0) ? matmul(back.grad(), transpose(back.saved(1), -1, -2)) : Tensor{},
            back.needs(1) ? matmul(transpose(back.saved(0), -1, -2), back.grad()) : Tensor{}};
  });
}

/// `[..., n]` as `[rows, n]`.
Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_one_float_dtype("matmul", std::array{a, b});
  require(
      a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
      "matmul: shapes {} and {} do not multiply: the first's columns must equal the second's rows",
      impl(a).shape, impl(b).shape);
  if (b.dim() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.dim() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  if (a.dim() == 2 || b.dim() > 2) return batched_product(a, b);
  return reshape(batched_product(as_rows(a), b),
                 a.shape().with(a.dim() - 1, b.size(1)));  // one large product
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require_one_float_dtype("linear", std::array{x, weight, bias});
  require(weight.dim() == 2, "linear: expected an [out, in] weight, got shape {}",
          impl(weight).shape);
  require(x.dim() > 0 && x.size(-1) == weight.size(1),
          "linear: expected {} features in the last dim, got shape {}", weight.size(1),
          impl(x).shape);
  require_shape("linear", "a bias", bias, {weight.size(0)});

  Primitive op("linear", {x, weight, bias});
  op.save_for(1, x);
  op.save_for(0, weight);
  Tensor y = empty(x.shape().with(x.dim() - 1, weight.size(0)), x.dtype());
  if (bias.defined()) raw::copy(bias, y);
  raw::matmul_into(as_rows(x), raw::transpose(weight, 0, 1), as_rows(y), bias.defined());
  return op.record(std::move(y), [](const Backward& b) -> Gradients {
    return {b.needs(0) ? matmul(b.grad(), b.saved(1)) : Tensor{},
            b.needs(1) ? matmul(as_rows(b.grad()).t(), as_rows(b.saved(0))) : Tensor{}, b.grad()};
  });
}

}  // namespace spool
