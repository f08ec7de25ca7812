#pragma once

#include <optional>

#include "spool/nn/lift.hpp"

namespace spool::nn {

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  /// Whether the mean is taken off. Without that and a bias, this is RMSNorm.
  bool centered = true;
};

/// Gives the last dims of each token a mean of 0 and a variance of 1.
class LayerNorm : public TokenLayer {
 public:
  explicit LayerNorm(const DimList& normalized_shape, const LayerNormOptions& options = {});
  LayerNorm(std::initializer_list<int64_t> normalized_shape, const LayerNormOptions& options = {})
      : LayerNorm(DimList(normalized_shape), options) {}
  void visit(Visitor& v) override;
  Tensor forward(const Tensor& x) const override;

  Tensor weight;  ///< `normalized_shape`, or undefined
  Tensor bias;    ///< `normalized_shape`, or undefined

 protected:
  int64_t mixed_dims() const override { return std::ssize(shape_); }

 private:
  Dims shape_;
  double eps_;
  bool centered_;
};

struct FunctionalLayerNormOptions {
  /// Each is `normalized_shape`, or undefined.
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};
Tensor layer_norm(const Tensor& x, const DimList& normalized_shape,
                  const FunctionalLayerNormOptions& options = {});
template <Batch X>
X layer_norm(const X& batch, const DimList& normalized_shape,
             const FunctionalLayerNormOptions& options = {}) {
  return batch.map([&](const Tensor& tokens) {
    require(tokens.dim() > std::ssize(normalized_shape),
            "layer_norm: tokens of shape {} have fewer dims than {}", tokens.shape().from(1),
            Dims(normalized_shape));
    return layer_norm(tokens, normalized_shape, options);
  });
}

struct RMSNormOptions {
  /// The dtype's epsilon unless set.
  std::optional<double> eps{};
  bool elementwise_affine = true;
};

/// Gives the last dims of each token a mean square of 1.
class RMSNorm : public TokenLayer {
 public:
  explicit RMSNorm(const DimList& normalized_shape, const RMSNormOptions& options = {});
  RMSNorm(std::initializer_list<int64_t> normalized_shape, const RMSNormOptions& options = {})
      : RMSNorm(DimList(normalized_shape), options) {}
  void visit(Visitor& v) override { v("weight", weight); }
  Tensor forward(const Tensor& x) const override;

  Tensor weight;  ///< `normalized_shape`, or undefined

 protected:
  int64_t mixed_dims() const override { return std::ssize(shape_); }

 private:
  Dims shape_;
  std::optional<double> eps_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  /// With none, the running statistics are plain means over all batches.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

/// Normalises each feature, which is the last dim, over the real tokens of a batch.
class BatchNorm1d : public TokenLayer {
 public:
  explicit BatchNorm1d(int64_t num_features, const BatchNormOptions& options = {});
  void visit(Visitor& v) override;
  Tensor forward(const Tensor& x) const override;

  Tensor weight, bias;
  Tensor running_mean, running_var, num_batches_tracked;

 protected:
  int64_t mixed_dims() const override { return 1; }

 private:
  void track(const Tensor& batch_mean, const Tensor& unbiased_variance) const;

  int64_t features_;
  BatchNormOptions options_;
};

using BatchNorm = BatchNorm1d;

}  // namespace spool::nn
