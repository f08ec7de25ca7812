#include "fused/frozen.hpp"
#include "ops/segments.hpp"

namespace spool {
namespace {

/// `[..., n]` as `[rows, n]`.
Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

Layout with_columns(const Tensor& x, int64_t columns) {
  const TensorImpl& t = peek(x);
  return {t.shape.with(t.shape.size() - 1, columns), t.dtype};
}

/// `[..., k] × [k, m]`.
struct TimesMatrix {
  static constexpr auto name = "matmul";

  Layout shape(Inputs x) const { return with_columns(x[0], peek(x[1]).shape[1]); }
  Tensor compute(Forward& f) const {
    f.save_for(1, f[0]);
    f.save_for(0, f[1]);
    return raw::times_matrix(f[0], f[1], false, {});
  }
  Gradients derivative(const Backward& b) const {
    return {b.needs(0) ? linear(b.grad(), b.saved(1)) : Tensor{},
            b.needs(1) ? Gradient::product(b.saved(0), b.grad()) : Gradient{}};
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size() - 1,
                   .shared = {1},
                   .uneven = own_products(name, x[1], false)};
  }
  std::string formula(size_t input) const { return input == 0 ? "{g} · {1}ᵀ" : "{0}ᵀ · {g}"; }
};

struct Linear {
  static constexpr auto name = "linear";

  Layout shape(Inputs inputs) const {
    require_one_float_dtype(name, inputs);
    const Dims &x = peek(inputs[0]).shape, &weight = peek(inputs[1]).shape;
    require(weight.size() == 2, "linear: expected an [out, in] weight, got shape {}", weight);
    require(!x.empty() && x.back() == weight[1],
            "linear: expected {} features in the last dim, got shape {}", weight[1], x);
    require_shape(name, "a bias", inputs[2], {weight[0]});
    return with_columns(inputs[0], weight[0]);
  }
  Tensor compute(Forward& f) const {
    f.save_for(1, f[0]);
    f.save_for(0, f[1]);
    return raw::times_matrix(f[0], f[1], true, f[2]);
  }
  Gradients derivative(const Backward& b) const {
    return {b.needs(0) ? apply(TimesMatrix{}, {b.grad(), b.saved(1)}) : Tensor{},
            b.needs(1) ? Gradient::product(b.grad(), b.saved(0)) : Gradient{}, b.grad()};
  }
  std::optional<Joining> batching(Inputs x) const {
    return Joining{.leading = peek(x[0]).shape.size() - 1,
                   .shared = {1, 2},
                   .uneven = x[2].defined() ? Op() : own_products(name, x[1], true)};
  }
  std::string formula(size_t input) const {
    return std::array{"{g} · {1}", "{g}ᵀ · {0}", "{g}, summed over its rows"}[input];
  }
};

/// `[..., n, k] × [..., k, m]`, where the leading dims broadcast.
struct BatchedProduct {
  static constexpr auto name = "matmul";

  static Dims leading(const Dims& shape) { return shape.first(shape.size() - 2); }
  Layout shape(Inputs x) const {
    const Dims batch = raw::broadcast_shape(name, leading(x[0].shape()), leading(x[1].shape()));
    return {batch.followed_by({x[0].size(-2), x[1].size(-1)}), x[0].dtype()};
  }
  Tensor compute(Forward& f) const {
    const auto spread = [&](const Tensor& x) {
      return raw::expand(x, leading(f.layout().shape).followed_by({x.size(-2), x.size(-1)}));
    };
    f.save_for(1, f[0]);
    f.save_for(0, f[1]);
    Tensor result = f.empty();
    raw::matmul_into(spread(f[0]), spread(f[1]), result);
    return result;
  }
  Gradients derivative(const Backward& b) const {
    return {b.needs(0) ? matmul(b.grad(), transpose(b.saved(1), -1, -2)) : Tensor{},
            b.needs(1) ? matmul(transpose(b.saved(0), -1, -2), b.grad()) : Tensor{}};
  }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return joining_of_einsum(name, "...nk,...km->...nm");
  }
  std::string formula(size_t input) const { return TimesMatrix{}.formula(input); }
};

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
  require_one_float_dtype("matmul", {a, b});
  require(
      a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
      "matmul: shapes {} and {} do not multiply: the first's columns must equal the second's rows",
      peek(a).shape, peek(b).shape);
  if (is_frozen_matrix(b)) return times_frozen(a, b, false, {});
  if (b.dim() == 2) return apply(TimesMatrix{}, {a, b});
  if (b.dim() == 1) return a.dim() == 2 ? linear(b, a) : squeeze(matmul(a, unsqueeze(b, 1)), -1);
  return a.dim() == 1 ? squeeze(matmul(unsqueeze(a, 0), b), -2) : apply(BatchedProduct{}, {a, b});
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  require(a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0) && a.size(2) == b.size(1),
          "bmm: expected [batch, n, k] and [batch, k, m], got shapes {} and {}", a.shape(),
          b.shape());
  return matmul(a, b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (is_frozen_matrix(weight)) return times_frozen(x, weight, true, bias);
  return apply(Linear{}, {x, weight, bias});
}

}  // namespace spool
