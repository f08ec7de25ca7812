#pragma once

#include "spool/autograd/creation.hpp"
#include "spool/nn/transformer.hpp"

/// @file
/// BERT (Devlin and others, 2019), DistilBERT and RoBERTa, on Int64 token ids. A bare tensor of ids
/// is
/// `[steps]` or `[batch, steps]`. There is no attention mask: a batch knows its lengths.
/// `data::Pretrained` fills these from a Hugging Face folder.

namespace spool::nn {

/// The names and defaults are those of transformers' BertConfig.
struct BertConfig {
  int64_t vocab_size = 30522;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  Activation hidden_act = Activation::GELU;
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  int64_t max_position_embeddings = 512;
  /// 0 for DistilBERT, which has no token types.
  int64_t type_vocab_size = 2;
  double layer_norm_eps = 1e-12;
  std::optional<int64_t> pad_token_id = 0;
  /// DistilBERT's `seq_classif_dropout`. Its tagger has `hidden_dropout_prob` before the head.
  double classifier_dropout = 0.1;
  /// A head has an output for each.
  std::vector<std::string> labels{};
  /// RoBERTa counts positions from `pad_token_id + 1`, and has more dropout in its classifier.
  bool is_roberta = false;

  /// The most tokens that a sequence may have.
  int64_t max_length() const {
    return max_position_embeddings - (is_roberta ? pad_token_id.value_or(0) + 1 : 0);
  }
};

class BertModel : public Module {
 public:
  explicit BertModel(const BertConfig& settings);
  void visit(Visitor& v) override;

  /// The last layer's `hidden_size` features for each token. All tokens have type 0.
  template <Input X>
  X operator()(const X& ids) const {
    return encode(ids, token_types ? words(ids) + (*token_types)(tensor(0)) : words(ids));
  }
  /// For pairs, whose second part has type 1. A model without token types passes over them.
  template <Input X>
  X operator()(const X& ids, const X& types) const {
    return encode(ids, token_types ? words(ids) + (*token_types)(types) : words(ids));
  }

  /// What the model computes with: the settings that it was made with, its present number of
  /// layers and rows of embeddings, and `config.labels`.
  BertConfig current_config() const;

  BertConfig config;
  Embedding words;
  std::optional<Embedding> token_types;
  LearnedPositions positions;
  LayerNorm norm;
  TransformerEncoder encoder;

 private:
  template <Input X>
  X encode(const X& ids, const X& x) const {
    return map_sequences(x, [&](const PackedSequence& tokens) { return run(ids, tokens); }, {true});
  }
  PackedSequence run(const AnyInput& ids, const PackedSequence& tokens) const;
  Tensor roberta_positions(const AnyInput& ids) const;

  BertConfig made_with_;
};

/// Logits for each token.
class BertForTokenClassification : public Module {
 public:
  explicit BertForTokenClassification(const BertConfig& config);
  void visit(Visitor& v) override;

  /// Takes what BertModel does.
  template <Input X, std::same_as<X>... Types>
  X operator()(const X& ids, const Types&... types) const {
    return classifier(dropout(bert(ids, types...)));
  }

  BertModel bert;
  Dropout dropout;
  Linear classifier;
};

/// Logits for each sequence, from its first token.
class BertForSequenceClassification : public Module {
 public:
  explicit BertForSequenceClassification(const BertConfig& config);
  void visit(Visitor& v) override;

  /// Takes what BertModel does.
  template <Input X, std::same_as<X>... Types>
  Tensor operator()(const X& ids, const Types&... types) const {
    return classify(bert(ids, types...));
  }
  /// What the classifier reads, from each first token's features.
  Tensor pool(const Tensor& first) const;

  BertModel bert;
  Linear pooler;
  Dropout dropout;
  Linear classifier;

 private:
  Tensor classify(const AnyInput& hidden) const;
};

}  // namespace spool::nn
