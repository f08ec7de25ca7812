#include "spool/nn/layers.hpp"

#include "layers/parameters.hpp"

namespace spool::nn {

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options) {
  require_positive("Linear", "in_features", in_features);
  require_positive("Linear", "out_features", out_features);
  weight = uniform_parameter("weight", {out_features, in_features}, in_features);
  if (options.bias) bias = uniform_parameter("bias", {out_features}, in_features);
}

void Linear::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
}

Tensor Linear::forward(const Tensor& x) const { return linear(x, weight, bias); }

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options)
    : padding_idx_(options.padding_idx) {
  require_positive("Embedding", "num_embeddings", num_embeddings);
  require_positive("Embedding", "embedding_dim", embedding_dim);
  const Tensor table = randn({num_embeddings, embedding_dim});
  if (padding_idx_) {
    require(*padding_idx_ >= -num_embeddings && *padding_idx_ < num_embeddings,
            "Embedding: padding_idx {} is out of range for {} embeddings", *padding_idx_,
            num_embeddings);
    table[*padding_idx_].fill_(0);
  }
  weight = parameter("weight", table);
}

void Embedding::visit(Visitor& v) { v("weight", weight); }

Tensor Embedding::forward(const Tensor& ids) const { return embedding(ids, weight, padding_idx_); }

Dropout::Dropout(double p) : p_(p) { require_probability("Dropout", "p", p); }

int64_t Softmax::mixed_dims() const {
  require(dim_ < 0, "Softmax: on a batch, dim must count from the end, such as -1; got {}", dim_);
  return -dim_;
}

}  // namespace spool::nn
