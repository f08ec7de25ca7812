#include "spool/nn/layers.hpp"

#include "fused/sparse.hpp"
#include "layers/parameters.hpp"
#include "spool/nn/init.hpp"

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

Embedding::Embedding(const Tensor& table, std::optional<int64_t> padding_idx, bool sparse)
    : weight(parameter("weight", table)), padding_idx_(padding_idx), sparse_(sparse) {
  const int64_t rows = table.size(0);
  require(padding_idx.value_or(0) >= -rows && padding_idx.value_or(0) < rows,
          "Embedding: padding_idx {} is out of range for {} embeddings", padding_idx.value_or(0),
          rows);
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options)
    : Embedding(
          init::normal_(empty({require_positive("Embedding", "num_embeddings", num_embeddings),
                               require_positive("Embedding", "embedding_dim", embedding_dim)})),
          options.padding_idx, options.sparse) {
  if (padding_idx_) weight.detach()[*padding_idx_].fill_(0);
}

Embedding Embedding::from_pretrained(const Tensor& embeddings, const PretrainedOptions& options) {
  require(embeddings.dim() == 2 && embeddings.numel() > 0 && is_floating(embeddings.dtype()),
          "from_pretrained: expected float [num_embeddings, embedding_dim], got {} {}",
          embeddings.dtype(), embeddings.shape());
  Embedding table(embeddings.detach().clone(), options.padding_idx, options.sparse);
  table.weight.requires_grad_(!options.freeze);
  return table;
}

void Embedding::visit(Visitor& v) { v("weight", weight); }

Tensor Embedding::forward(const Tensor& ids) const {
  if (sparse_ && weight.requires_grad()) keep_gradient_by_rows(weight);
  return embedding(ids, weight, padding_idx_);
}

Dropout::Dropout(double p) : p_(p) { require_probability("Dropout", "p", p); }

Tensor Dropout::forward(const Tensor& x) const { return dropout(x, dropout_now("Dropout", p_)); }

int64_t detail::AlongDim::mixed_dims() const {
  require(dim_ < 0, "Softmax: on a batch, dim must count from the end, such as -1; got {}", dim_);
  return -dim_;
}

}  // namespace spool::nn
