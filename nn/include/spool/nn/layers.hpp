#pragma once

#include <optional>

#include "spool/autograd/ops/activation.hpp"
#include "spool/nn/lift.hpp"

/// @file
/// Layers that treat each token alone.

namespace spool::nn {

struct LinearOptions {
  bool bias = true;
};

/// `[..., in_features]` to `[..., out_features]`.
class Linear : public TokenLayer {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  void visit(Visitor& v) override;
  Tensor forward(const Tensor& x) const override;

  Tensor weight;  ///< `[out_features, in_features]`
  Tensor bias;    ///< `[out_features]`, or undefined

 protected:
  int64_t mixed_dims() const override { return 1; }
};

struct EmbeddingOptions {
  /// This row starts as zeros, and gets no gradient.
  std::optional<int64_t> padding_idx{};
  /// Keeps the gradient as the rows that were read, for `optim::SparseAdam`.
  bool sparse = false;
};

struct PretrainedOptions {
  bool freeze = true;
  /// This row keeps its values, and gets no gradient.
  std::optional<int64_t> padding_idx{};
  /// Keeps the gradient as the rows that were read, for `optim::SparseAdam`.
  bool sparse = false;
};

/// Int64 ids to `[..., embedding_dim]`.
class Embedding : public TokenLayer {
 public:
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options = {});
  /// Starts from a copy of `[num_embeddings, embedding_dim]` vectors.
  static Embedding from_pretrained(const Tensor& embeddings, const PretrainedOptions& options = {});
  void visit(Visitor& v) override;
  Tensor forward(const Tensor& ids) const override;

  Tensor weight;  ///< `[num_embeddings, embedding_dim]`

 private:
  Embedding(const Tensor& table, std::optional<int64_t> padding_idx, bool sparse);

  std::optional<int64_t> padding_idx_;
  bool sparse_;
};

/// In training, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`.
class Dropout : public TokenLayer {
 public:
  Dropout() = default;
  explicit Dropout(double p);
  Tensor forward(const Tensor& x) const override;

 private:
  double p_ = 0.5;
};

/// An elementwise function as a layer.
template <Tensor (*Function)(const Tensor&)>
class Elementwise : public TokenLayer {
 public:
  Tensor forward(const Tensor& x) const override { return Function(x); }
};

/// The same for a function that has options.
template <class Options, Tensor (*Function)(const Tensor&, const Options&)>
class ElementwiseWith : public TokenLayer {
 public:
  ElementwiseWith() = default;
  explicit ElementwiseWith(const Options& options) : options_(options) {}
  Tensor forward(const Tensor& x) const override { return Function(x, options_); }

 private:
  Options options_;
};

using ReLU = Elementwise<relu>;
using Tanh = Elementwise<tanh>;
using Sigmoid = Elementwise<sigmoid>;
using SiLU = Elementwise<silu>;
using LeakyReLU = ElementwiseWith<LeakyReLUOptions, leaky_relu>;
using GELU = ElementwiseWith<GELUOptions, gelu>;
using Softplus = ElementwiseWith<SoftplusOptions, softplus>;

class Identity : public TokenLayer {
 public:
  Tensor forward(const Tensor& x) const override { return x; }
};

namespace detail {

/// On a batch, `dim` must count from the end and lie within a token.
class AlongDim : public TokenLayer {
 public:
  AlongDim() = default;
  explicit AlongDim(int64_t dim) : dim_(dim) {}

 protected:
  int64_t mixed_dims() const override;
  int64_t dim() const { return dim_; }

 private:
  int64_t dim_ = -1;
};

}  // namespace detail

/// `Softmax(dim)`, where `dim` is -1 unless given. On a batch it must count from the end.
class Softmax : public detail::AlongDim {
 public:
  using AlongDim::AlongDim;
  Tensor forward(const Tensor& x) const override { return softmax(x, dim()); }
};

class LogSoftmax : public detail::AlongDim {
 public:
  using AlongDim::AlongDim;
  Tensor forward(const Tensor& x) const override { return log_softmax(x, dim()); }
};

}  // namespace spool::nn
