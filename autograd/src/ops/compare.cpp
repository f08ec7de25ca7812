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
  Primitive op(name, {x, y});
  return op.record(raw::compare(name.text, comparison, x, y), {});
}

Tensor truth(const Tensor& x) { return x.to(DType::Bool); }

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
  return sum(truth(x), dims, options) > 0;
}
Tensor all(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return sum(logical_not(x), dims, options) == 0;
}

Tensor isnan(const Tensor& x) { return ne(x, x); }
Tensor isinf(const Tensor& x) { return (x == infinity) | (x == -infinity); }
Tensor isfinite(const Tensor& x) { return (x < infinity) & (x > -infinity); }

bool equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

bool allclose(const Tensor& a, const Tensor& b, const AllcloseOptions& options) {
  const Tensor x = a.detach().to(DType::Float64);
  const Tensor y = b.detach().to(DType::Float64);
  const Tensor distance = abs(x - y);
  const Tensor close =
      (x == y) | (isfinite(distance) & (distance <= options.atol + options.rtol * abs(y)));
  return all(options.equal_nan ? close | (isnan(x) & isnan(y)) : close).item<bool>();
}

}  // namespace spool
