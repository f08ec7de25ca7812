#include "spool/nn/normalization.hpp"

#include <limits>

#include "fused/batch_norm.hpp"
#include "fused/normalize.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {
namespace {

Dims checked_shape(const char* layer, const Dims& shape) {
  require(!shape.empty(), "{}: normalized_shape is empty", layer);
  for (const int64_t size : shape) require_positive(layer, "each size", size);
  return shape;
}

Tensor normalize(const char* layer, const Tensor& x, const Dims& shape, const Tensor& weight,
                 const Tensor& bias, NormalizeRule rule) {
  require(x.shape().size() >= shape.size() && x.shape().from(x.dim() - shape.size()) == shape,
          "{}: expected the last dims to be {}, got shape {}", layer, shape, x.shape());
  const auto flat = [](const Tensor& t) { return t.defined() ? flatten(t) : t; };
  return reshape(normalize_rows(reshape(x, {-1, shape.product()}), flat(weight), flat(bias), rule),
                 x.shape());
}

}  // namespace

LayerNorm::LayerNorm(const DimList& normalized_shape, const LayerNormOptions& options)
    : shape_(checked_shape("LayerNorm", normalized_shape)),
      eps_(options.eps),
      centered_(options.centered) {
  if (options.elementwise_affine) weight = parameter("weight", ones(shape_));
  if (options.elementwise_affine && options.bias) bias = parameter("bias", zeros(shape_));
}

void LayerNorm::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
}

Tensor LayerNorm::forward(const Tensor& x) const {
  return normalize("LayerNorm", x, shape_, weight, bias, {.centered = centered_, .eps = eps_});
}

Tensor layer_norm(const Tensor& x, const DimList& normalized_shape,
                  const FunctionalLayerNormOptions& options) {
  const Dims shape = checked_shape("layer_norm", normalized_shape);
  for (const Tensor& given : {options.weight, options.bias}) {
    if (!given.defined()) continue;
    require(given.shape() == shape, "layer_norm: expected a weight and a bias of shape {}, got {}",
            shape, given.shape());
  }
  return normalize("layer_norm", x, shape, options.weight, options.bias,
                   {.centered = true, .eps = options.eps});
}

RMSNorm::RMSNorm(const DimList& normalized_shape, const RMSNormOptions& options)
    : shape_(checked_shape("RMSNorm", normalized_shape)), eps_(options.eps) {
  if (options.elementwise_affine) weight = parameter("weight", ones(shape_));
}

Tensor RMSNorm::forward(const Tensor& x) const {
  const double epsilon = x.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
  return normalize("RMSNorm", x, shape_, weight, {},
                   {.centered = false, .eps = eps_.value_or(epsilon)});
}

BatchNorm1d::BatchNorm1d(int64_t num_features, const BatchNormOptions& options)
    : features_(num_features), options_(options) {
  require_positive("BatchNorm1d", "num_features", num_features);
  require_probability("BatchNorm1d", "momentum", options.momentum.value_or(0));
  if (options.affine) {
    weight = parameter("weight", ones({num_features}));
    bias = parameter("bias", zeros({num_features}));
  }
  if (options.track_running_stats) {
    running_mean = zeros({num_features});
    running_var = ones({num_features});
    num_batches_tracked = zeros({}, DType::Int64);
  }
}

void BatchNorm1d::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
  v.buffer("running_mean", running_mean);
  v.buffer("running_var", running_var);
  v.buffer("num_batches_tracked", num_batches_tracked);
}

void BatchNorm1d::track(const Tensor& batch_mean, const Tensor& unbiased_variance) const {
  const NoGrad guard;
  const double share = options_.momentum.value_or(1 / num_batches_tracked.item());
  running_mean.copy_((1 - share) * running_mean + share * batch_mean);
  running_var.copy_((1 - share) * running_var + share * unbiased_variance);
}

Tensor BatchNorm1d::forward(const Tensor& x) const {
  require(x.dim() > 0 && x.size(-1) == features_,
          "BatchNorm1d: expected {} features in the last dim, got shape {}", features_, x.shape());
  for (const Tensor& own : {weight, running_mean}) {
    if (!own.defined()) continue;
    require(own.dtype() == x.dtype(),
            "BatchNorm1d: expected {}, got {}; convert the tensor or the module with .to()",
            own.dtype(), x.dtype());
  }
  const Tensor gain = weight.defined() ? weight : ones({features_}, x.dtype());
  const Tensor shift = bias.defined() ? bias : zeros({features_}, x.dtype());
  if (!is_training() && running_mean.defined())
    return (x - running_mean) * (rsqrt(running_var + options_.eps) * gain) + shift;

  // `step()` notices one that was forgotten, if it has weights to train.
  if (running_mean.defined() && !(weight.defined() && weight.requires_grad()))
    require_visited("BatchNorm1d");
  const Tensor rows = reshape(x, {-1, features_});
  const int64_t count = rows.size(0);
  require(count != 1,
          "BatchNorm1d: batch statistics need more than one real token; in use, call eval() first");
  const bool tracks = running_mean.defined() && count > 0;
  if (tracks) num_batches_tracked.add_(1);  // before any read, which `batched` needs of a write
  const auto [y, center, variance] = batch_norm_rows(rows, gain, shift, options_.eps);
  if (tracks) track(center, variance * count / (count - 1));
  return reshape(y, x.shape());
}

}  // namespace spool::nn
