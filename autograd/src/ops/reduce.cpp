#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ops/support.hpp"

namespace spool {
namespace {

/// How many elements go into each result.
int64_t terms(const char* op, const Tensor& x, const DimList& dims) {
  return x.numel() / std::max<int64_t>(kept_shape(op, x.shape(), dims).product(), 1);
}

/// Whether a square has overflowed, or so many have underflowed that digits are lost.
bool out_of_range(const Tensor& squares) {
  const double least = squares.dtype() == DType::Float32 ? 1e-30 : 1e-290;
  const std::vector<double> values = squares.to_vector<double>();
  return std::any_of(values.begin(), values.end(),
                     [&](double value) { return value < least || value == infinity; });
}

Tensor euclidean_norm(const Tensor& x, const DimList& dims) {
  const Dims kept = kept_shape("norm", x.shape(), dims);
  if (defers({x}))
    return defer("norm", {x}, kept, x.dtype(),
                 [dims](Arguments t) { return euclidean_norm(t[0], dims); });
  BuiltIn op("norm", {x});
  op.attribute("dim", dims);
  const Tensor squares = raw::fold_to(Fold::Squares, x, kept);
  Tensor y = sqrt(squares);
  if (out_of_range(squares)) {
    const Tensor unit = magnitude(x, dims);
    y = sqrt(raw::fold_to(Fold::Squares, x / unit, kept)) * unit;
  }
  op.save(x);
  op.save(y);
  return op.record(y, [](const Backward& b) -> Gradients {
    return {b.saved(0) * (b.grad() / masked_fill(b.saved(1), b.saved(1) == 0, infinity))};
  });
}

/// `pow(size, p)`, with a gradient of 0 at 0.
Tensor power_of_size(const Tensor& size, double p) {
  const Tensor zero = size == 0;
  return masked_fill(pow(masked_fill(size, zero, 1), p), zero, 0);
}

/// Whether a product still tells each of its factors' slopes, by division.
bool keeps_its_digits(const Tensor& product) {
  const double least = product.dtype() == DType::Float32 ? FLT_MIN : DBL_MIN;
  const Tensor size = abs(product);
  return all((size >= least) & (size < infinity)).item<bool>();
}

/// A product whose derivatives divide by nothing.
Tensor running_product(const Tensor& x, const Dims& kept) {
  Tensor y = x;
  for (int64_t dim = x.dim() - 1; dim >= 0; --dim) {
    if (kept[dim] != x.size(dim)) y = slice(cumprod(y, dim), dim, -1);
  }
  return y.clone();
}

}  // namespace

Tensor sum(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  const Dims kept = kept_shape("sum", x.shape(), dims);
  if (defers({x})) {
    return defer("sum", {x}, reduced_shape("sum", x.shape(), dims, options),
                 std::max(x.dtype(), DType::Int64),
                 [=](Arguments t) { return sum(t[0], dims, options); });
  }
  BuiltIn op("sum", {x});
  op.attribute("dim", dims);
  const Tensor total = raw::fold_to(Fold::Sum, x, kept);
  return op.record(raw::reshape(total, reduced_shape("sum", x.shape(), dims, options)),
                   [kept](const Backward& b) -> Gradients {
                     return {expand(reshape(b.grad(), kept), b.shape(0))};
                   });
}

Tensor mean(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  require_float("mean", x);
  return sum(x, dims, options) / terms("mean", x, dims);
}

Tensor prod(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  const Dims kept = kept_shape("prod", x.shape(), dims);
  if (x.numel() == 0) return sum(x, dims, options) + 1;
  const Dims shape = reduced_shape("prod", x.shape(), dims, options);
  const Tensor y = raw::fold_to(Fold::Product, x, kept);
  if (is_floating(y.dtype()) && !keeps_its_digits(y))
    return reshape(running_product(x, kept), shape);
  BuiltIn op("prod", {x});
  op.attribute("dim", dims);
  const Tensor result = raw::reshape(y, shape);
  op.save(x);
  op.save(result);
  return op.record(result, [kept](const Backward& b) -> Gradients {
    return {reshape(b.grad(), kept) * (reshape(b.saved(1), kept) / b.saved(0))};
  });
}

Tensor var(const Tensor& x, const DimList& dims, const VarOptions& options) {
  require_float("var", x);
  const Tensor deviations = x - mean(x, dims, {.keepdim = true});
  return sum(deviations * deviations, dims, {options.keepdim}) /
         std::max<int64_t>(terms("var", x, dims) - options.correction, 0);
}

Tensor stddev(const Tensor& x, const DimList& dims, const VarOptions& options) {
  require_float("stddev", x);
  const int64_t freedom = std::max<int64_t>(terms("stddev", x, dims) - options.correction, 0);
  return norm(x - mean(x, dims, {.keepdim = true}), dims, {.keepdim = options.keepdim}) /
         std::sqrt(freedom);
}

Tensor norm(const Tensor& x, const Dims& dims, const NormOptions& options) {
  require_float("norm", x);
  require(options.p > 0, "norm: p must be positive, got {}", options.p);
  const ReduceOptions reduce{options.keepdim};
  if (options.p == 2)
    return reshape(euclidean_norm(x, dims), reduced_shape("norm", x.shape(), dims, reduce));
  if (options.p == 1) return sum(abs(x), dims, reduce);
  if (options.p == infinity) return amax(abs(x), dims, reduce);
  const Tensor unit = magnitude(x, dims);
  const Tensor total = sum(power_of_size(abs(x) / unit, options.p), dims, reduce);
  return power_of_size(total, 1 / options.p) * reshape(unit, total.shape());
}

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  require_float("normalize", x);
  wrap_dim("normalize", options.dim, x.shape());
  return x / clamp(norm(x, {options.dim}, {options.p, true}), {.min = options.eps});
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityOptions& options) {
  const auto [x, y] = promote(a, b);
  require_float("cosine_similarity", x);
  const Dims shape = raw::broadcast_shape("cosine_similarity", x.shape(), y.shape());
  wrap_dim("cosine_similarity", options.dim, shape);
  const NormalizeOptions unit{.dim = options.dim, .eps = options.eps};
  return sum(normalize(expand(x, shape), unit) * normalize(expand(y, shape), unit), options.dim);
}

Tensor logsumexp(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  if (x.numel() == 0) return log(sum(exp(x), dims, options));
  const Tensor peak = amax(as_float(x.detach()), dims, {.keepdim = true});
  const Tensor shift = masked_fill(peak, isinf(peak), 0);
  const Tensor total = sum(exp(x - shift), dims, options);
  // A line that is all -inf must get a gradient of 0, not 0 / 0.
  const Tensor nothing = total == 0;
  const Tensor y = log(masked_fill(total, nothing, 1)) + reshape(shift, total.shape());
  return masked_fill(y, nothing, -infinity);
}

}  // namespace spool
