#include <algorithm>
#include <cmath>

#include "ops/elementwise.hpp"

namespace spool {
namespace {

struct Compare {
  const char* name;
  raw::Comparison comparison;
  bool operator==(const Compare&) const = default;

  Layout shape(Inputs x) const {
    return {raw::broadcast_shape(name, x[0].shape(), x[1].shape()), DType::Bool};
  }
  Tensor compute(Forward& f) const { return raw::compare(name, comparison, f[0], f[1]); }
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.way = Joining::Way::Broadcast, .uneven = *this};
  }
};

Tensor compare(const char* name, raw::Comparison comparison, const Operand& a, const Operand& b) {
  const NoGrad guard;
  const auto [x, y] = promote(a, b);
  return apply(Compare{name, comparison}, {x, y});
}

Tensor logical(const char* name, Function function, const Tensor& a, const Tensor& b) {
  Elementwise op(function);
  op.name = name;
  return apply(op, {a.to(DType::Bool), b.to(DType::Bool)});
}

Tensor truth(const Tensor& x) { return x.to(DType::Bool); }

Tensor truth_over(const char* op,
                  Tensor (*extreme)(const Tensor&, const DimList&, const ReduceOptions&),
                  bool of_nothing, const Tensor& x, const DimList& dims,
                  const ReduceOptions& options) {
  const Dims shape = reduced_shape(op, x.shape(), dims, options);
  return x.numel() == 0 ? full(shape, of_nothing) : extreme(truth(x), dims, options);
}

const Tensor& only_bool(const char* op, const Tensor& x) {
  require(x.dtype() == DType::Bool, "{}: expected Bool, got {}; compare it with 0 first", op,
          x.dtype());
  return x;
}

}  // namespace

Tensor eq(const Operand& a, const Operand& b) {
  return compare("eq", raw::Comparison::Equal, a, b);
}
Tensor ne(const Operand& a, const Operand& b) {
  return compare("ne", raw::Comparison::NotEqual, a, b);
}
Tensor lt(const Operand& a, const Operand& b) {
  return compare("lt or gt", raw::Comparison::Less, a, b);
}
Tensor le(const Operand& a, const Operand& b) {
  return compare("le or ge", raw::Comparison::LessEqual, a, b);
}

Tensor logical_not(const Tensor& x) { return truth(x) == Scalar(false); }
Tensor logical_and(const Tensor& a, const Tensor& b) {
  return logical("logical_and", Function::minimum, a, b);
}
Tensor logical_or(const Tensor& a, const Tensor& b) {
  return logical("logical_or", Function::maximum, a, b);
}
Tensor logical_xor(const Tensor& a, const Tensor& b) { return truth(a) != truth(b); }

Tensor operator~(const Tensor& x) { return logical_not(only_bool("~", x)); }
Tensor operator&(const Tensor& a, const Tensor& b) {
  return logical_and(only_bool("&", a), only_bool("&", b));
}
Tensor operator|(const Tensor& a, const Tensor& b) {
  return logical_or(only_bool("|", a), only_bool("|", b));
}
Tensor operator^(const Tensor& a, const Tensor& b) {
  return logical_xor(only_bool("^", a), only_bool("^", b));
}

Tensor any(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return truth_over("any", amax, false, x, dims, options);
}
Tensor all(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return truth_over("all", amin, true, x, dims, options);
}

Tensor isnan(const Tensor& x) { return ne(x, x); }
Tensor isinf(const Tensor& x) { return (x == infinity) | (x == -infinity); }
Tensor isfinite(const Tensor& x) { return (x < infinity) & (x > -infinity); }

bool equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

bool allclose(const Tensor& a, const Tensor& b, const AllcloseOptions& options) {
  const Dims shape = raw::broadcast_shape("allclose", a.shape(), b.shape());
  const auto x = expand(a.detach().to(DType::Float64), shape).values<double>();
  const auto y = expand(b.detach().to(DType::Float64), shape).values<double>();
  return std::equal(x.begin(), x.end(), y.begin(), [&](double u, double v) {
    const double distance = std::abs(u - v);
    return (distance < infinity && distance <= options.atol + options.rtol * std::abs(v)) ||
           u == v || (options.equal_nan && std::isnan(u) && std::isnan(v));
  });
}

}  // namespace spool
