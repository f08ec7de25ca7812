#include "spool/nn/bert.hpp"

#include <numbers>

#include "spool/autograd.hpp"
#include "spool/nn/init.hpp"
#include "spool/nn/pack.hpp"
#include "spool/nn/pooling.hpp"

namespace spool::nn {
namespace {

constexpr double bert_weight_std = 0.02;

/// Uniform, since normal draws for a whole vocabulary take longer than loading the real one.
Embedding bert_table(int64_t rows, int64_t width, std::optional<int64_t> padding_idx = {}) {
  const double bound = bert_weight_std * std::numbers::sqrt3;
  return Embedding::from_pretrained(init::uniform_(empty({rows, width}), -bound, bound),
                                    {.freeze = false, .padding_idx = padding_idx});
}

Linear bert_head(int64_t width, int64_t outputs) {
  require(outputs > 0, "Bert: a head needs labels; set the config's .labels");
  Linear head(width, outputs);
  init::normal_(head.weight, 0, bert_weight_std);
  init::zeros_(head.bias);
  return head;
}

}  // namespace

BertModel::BertModel(const BertConfig& settings)
    : config(settings),
      words(bert_table(config.vocab_size, config.hidden_size, config.pad_token_id)),
      positions(config.max_position_embeddings, config.hidden_size),
      norm(config.hidden_size, {.eps = config.layer_norm_eps}),
      encoder(config.hidden_size, config.num_attention_heads, config.num_hidden_layers,
              {.dim_feedforward = config.intermediate_size,
               .dropout = config.hidden_dropout_prob,
               .activation = config.hidden_act,
               .layer_norm_eps = config.layer_norm_eps,
               .attention_dropout = config.attention_probs_dropout_prob,
               .activation_dropout = 0}),
      made_with_(settings) {
  if (config.type_vocab_size > 0)
    token_types = bert_table(config.type_vocab_size, config.hidden_size);
  init::normal_(positions.weight, 0, bert_weight_std);
}

void BertModel::visit(Visitor& v) {
  v("words", words);
  v("token_types", token_types);
  v("positions", positions);
  v("norm", norm);
  v("encoder", encoder);
}

BertConfig BertModel::current_config() const {
  BertConfig now = made_with_;
  now.num_hidden_layers = std::ssize(encoder.layers);
  now.vocab_size = words.weight.size(0);
  now.max_position_embeddings = positions.weight.size(0);
  now.type_vocab_size = token_types ? token_types->weight.size(0) : 0;
  now.labels = config.labels;
  return now;
}

// A padding token has a position of its own, and takes none from the others.
Tensor BertModel::roberta_positions(const AnyInput& ids) const {
  const Tensor* bare = std::get_if<Tensor>(&ids);
  const PackedSequence batch =
      bare != nullptr && bare->dim() == 2 ? pack_sequence(unbind(*bare)) : to_packed(ids);
  const int64_t pad = config.pad_token_id.value_or(0);
  std::vector<int64_t> places = unpack_rows(batch).to_vector<int64_t>();
  for (auto place = places.begin(); const int64_t length : batch.lengths()) {
    require(length <= config.max_length(),
            "BertModel: a sequence has {} tokens, but the model takes {}", length,
            config.max_length());
    for (int64_t step = 0, last = pad; step < length; ++step, ++place)
      *place = *place == pad ? pad : ++last;
  }
  return embedding(pack_rows(tensor(places), batch.lengths()).data(), positions.weight, pad);
}

PackedSequence BertModel::run(const AnyInput& ids, const PackedSequence& tokens) const {
  const Tensor rows = norm(made_with_.is_roberta ? tokens.data() + roberta_positions(ids)
                                                 : positions(tokens).data());
  const double p = dropout_now("BertModel", config.hidden_dropout_prob);
  return encoder(tokens.with_data(p > 0 ? spool::dropout(rows, p) : rows));
}

BertForTokenClassification::BertForTokenClassification(const BertConfig& config)
    : bert(config),
      dropout(bert.token_types ? config.classifier_dropout : config.hidden_dropout_prob),
      classifier(bert_head(config.hidden_size, std::ssize(config.labels))) {}

void BertForTokenClassification::visit(Visitor& v) {
  v("bert", bert);
  v("dropout", dropout);
  v("classifier", classifier);
}

BertForSequenceClassification::BertForSequenceClassification(const BertConfig& config)
    : bert(config),
      pooler(bert_head(config.hidden_size, config.hidden_size)),
      dropout(config.classifier_dropout),
      classifier(bert_head(config.hidden_size, std::ssize(config.labels))) {}

void BertForSequenceClassification::visit(Visitor& v) {
  v("bert", bert);
  v("pooler", pooler);
  v("dropout", dropout);
  v("classifier", classifier);
}

Tensor BertForSequenceClassification::pool(const Tensor& first) const {
  const Tensor pooled = pooler(bert.config.is_roberta ? dropout(first) : first);
  const bool is_distilbert = !bert.token_types;
  return dropout(is_distilbert ? relu(pooled) : tanh(pooled));
}

Tensor BertForSequenceClassification::classify(const AnyInput& hidden) const {
  return classifier(pool(first_step(hidden, {.batch_first = true})));
}

}  // namespace spool::nn
