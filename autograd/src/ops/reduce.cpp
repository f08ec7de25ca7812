#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ops/segments.hpp"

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

struct Sum : Reduction {
  Layout shape(Inputs x) const {
    return {Reduction::shape(x).shape, std::max(x[0].dtype(), DType::Int64)};
  }
  Tensor compute(Forward& f) const { return fold(Fold::Sum, f); }
  Gradients derivative(const Backward& b) const {
    return {expand(reshape(b.grad(), kept(b.shape(0))), b.shape(0))};
  }
  std::optional<Joining> batching(Inputs x) const {
    const AlongSegments uneven{name, [](const Tensor& t) { return sum(t, 1); }, 0, false};
    return uneven.added_to(rows_before_dims(*this, x[0]), x[0], dims);
  }
  std::string formula(size_t /*input*/) const {
    return "Each element that was summed gets the sum's gradient.";
  }
};

struct EuclideanNorm : Reduction {
  Tensor compute(Forward& f) const {
    const Tensor squares = fold(Fold::Squares, f);
    Tensor y = sqrt(squares);
    if (out_of_range(squares)) {
      const Tensor unit = magnitude(f[0], dims);
      y = raw::reshape(sqrt(raw::fold_to(Fold::Squares, f[0] / unit, unit.shape())) * unit,
                       y.shape());
    }
    f.save(f[0]);
    f.save(y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    const Tensor scale = b.grad() / masked_fill(b.saved(1), b.saved(1) == 0, infinity);
    return {b.saved(0) * reshape(scale, kept(b.shape(0)))};
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dims(*this, x[0]); }
};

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

struct Prod : Reduction {
  Layout shape(Inputs x) const { return Sum{*this}.shape(x); }
  Tensor composed(const Tensor& x) const {
    return reshape(running_product(x, kept(x.shape())), shape({x}).shape);
  }
  Tensor compute(Forward& f) const {
    Tensor y = fold(Fold::Product, f);
    if (is_floating(y.dtype()) && !keeps_its_digits(y)) y = raw::clone(composed(f[0]));
    f.save(f[0]);
    f.save(y);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    if (!keeps_its_digits(b.saved(1).detach()))
      return b.through([&](const std::vector<Tensor>& x) { return std::vector{composed(x[0])}; });
    const Dims shape = kept(b.shape(0));
    return {reshape(b.grad(), shape) * (reshape(b.saved(1), shape) / b.saved(0))};
  }
  std::optional<Joining> batching(Inputs x) const { return rows_before_dims(*this, x[0]); }
};

struct LogSumExp : Reduction {
  Tensor compose(Inputs inputs) const {
    const Tensor& x = inputs[0];
    const Tensor peak = amax(x.detach(), dims, {.keepdim = true});
    const Tensor shift = masked_fill(peak, isinf(peak), 0);
    const Tensor total = sum(exp(x - shift), dims, {keepdim});
    // A line that is all -inf must get a gradient of 0, not 0 / 0.
    const Tensor nothing = total == 0;
    const Tensor y = log(masked_fill(total, nothing, 1)) + reshape(shift, total.shape());
    return masked_fill(y, nothing, -infinity);
  }
  std::optional<Joining> batching(Inputs x) const {
    const AlongSegments uneven{name, [](const Tensor& t) { return logsumexp(t, 1); }, -infinity,
                               false};
    return uneven.added_to(rows_before_dims(*this, x[0]), x[0], dims);
  }
};

}  // namespace

Tensor sum(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  return apply(Sum{{"sum", dims, options.keepdim}}, {x});
}

Tensor mean(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  require_float("mean", x);
  return sum(x, dims, options) / terms("mean", x, dims);
}

Tensor prod(const Tensor& x, const DimList& dims, const ReduceOptions& options) {
  kept_shape("prod", x.shape(), dims);
  if (x.numel() == 0) return sum(x, dims, options) + 1;
  return apply(Prod{{"prod", dims, options.keepdim}}, {x});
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
  if (options.p == 2) return apply(EuclideanNorm{{"norm", dims, options.keepdim}}, {x});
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
  return apply(LogSumExp{{"logsumexp", dims, options.keepdim}}, {as_float(x)});
}

}  // namespace spool
