#include <algorithm>
#include <cmath>

#include "ops/support.hpp"

namespace spool {
namespace {

Tensor compare(OpName name, raw::Comparison comparison, const Operand& a, const Operand& b) {
  const NoGrad guard;
  const auto [x, y] = promote(a, b);
  if (defers({x, y})) {
    return defer(name, {x, y}, raw::broadcast_shape(name.text, x.shape(), y.shape()), DType::Bool,
                 [=](Arguments t) { return compare(name, comparison, t[0], t[1]); });
  }
  BuiltIn op(name, {x, y});
  return op.record(raw::compare(name.text, comparison, x, y), {});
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
  return raw::binary("logical_and", Binary::Minimum, truth(a), truth(b));
}
Tensor logical_or(const Tensor& a, const Tensor& b) {
  return raw::binary("logical_or", Binary::Maximum, truth(a), truth(b));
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
