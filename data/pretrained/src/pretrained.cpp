// A model's weights under transformers' names, from a folder and back.
#include "spool/data/pretrained.hpp"

#include <charconv>

#include "config.hpp"
#include "folder.hpp"
#include "spool/autograd.hpp"
#include "spool/data/safetensors.hpp"
#include "spool/nn/init.hpp"
#include "tokenizer/scheme.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

std::string prefix_for(const nn::BertConfig& config) {
  return std::string(model_type_of(config)) + ".";
}

/// The name of the layer that has a row for each label.
std::string output_layer(const nn::BertConfig& config, Pretrained::Head head) {
  return config.is_roberta && head == Pretrained::Head::Sequence ? "classifier.out_proj"
                                                                 : "classifier";
}

/// These play no part in the answers of a model that has no place for them.
bool is_left_from_pretraining(const std::string& weight) {
  return weight.find("pooler.") != std::string::npos || weight.starts_with("cls.") ||
         weight.starts_with("vocab_") || weight.starts_with("lm_head.");
}

void name_module(TensorDict& names, const std::string& name, const nn::Module& module) {
  for (const auto& [part, tensor] : module.state_dict())
    names[fmt::format("{}.{}", name, part)] = tensor;
}

/// These share the model's elements.
TensorDict views_of(const nn::BertModel& model) {
  const bool distil = !model.token_types;
  const std::string root = prefix_for(model.current_config());
  TensorDict names;
  name_module(names, root + "embeddings.word_embeddings", model.words);
  name_module(names, root + "embeddings.position_embeddings", model.positions);
  if (model.token_types)
    name_module(names, root + "embeddings.token_type_embeddings", *model.token_types);
  name_module(names, root + "embeddings.LayerNorm", model.norm);
  for (size_t i = 0; i < model.encoder.layers.size(); ++i) {
    const nn::TransformerEncoderLayer& layer = model.encoder.layers[i];
    const auto in_layer = [&](const char* in_bert, const char* in_distilbert) {
      return fmt::format("{}{}.layer.{}.{}", root, distil ? "transformer" : "encoder", i,
                         distil ? in_distilbert : in_bert);
    };
    const std::array projections{in_layer("attention.self.query", "attention.q_lin"),
                                 in_layer("attention.self.key", "attention.k_lin"),
                                 in_layer("attention.self.value", "attention.v_lin")};
    const TensorDict attention = layer.self_attn.state_dict();
    for (size_t k = 0; k < projections.size(); ++k) {
      names[projections.at(k) + ".weight"] = chunk(attention.at("in_proj_weight"), 3)[k];
      names[projections.at(k) + ".bias"] = chunk(attention.at("in_proj_bias"), 3)[k];
    }
    name_module(names, in_layer("attention.output.dense", "attention.out_lin"),
                layer.self_attn.out_proj);
    name_module(names, in_layer("attention.output.LayerNorm", "sa_layer_norm"), layer.norm1);
    name_module(names, in_layer("intermediate.dense", "ffn.lin1"), layer.linear1);
    name_module(names, in_layer("output.dense", "ffn.lin2"), layer.linear2);
    name_module(names, in_layer("output.LayerNorm", "output_layer_norm"), layer.norm2);
  }
  return names;
}

TensorDict views_of(const nn::BertForTokenClassification& model) {
  TensorDict names = views_of(model.bert);
  name_module(names, "classifier", model.classifier);
  return names;
}

TensorDict views_of(const nn::BertForSequenceClassification& model) {
  TensorDict names = views_of(model.bert);
  const nn::BertConfig& config = model.bert.config;
  name_module(names,
              config.is_roberta        ? "classifier.dense"
              : model.bert.token_types ? "bert.pooler.dense"
                                       : "pre_classifier",
              model.pooler);
  name_module(names, output_layer(config, Pretrained::Head::Sequence), model.classifier);
  return names;
}

bool is_of_encoder(const std::string& name) {
  return name.find(".embeddings.") != std::string::npos ||
         name.find(".layer.") != std::string::npos;
}

/// With the prefix that a model without a head leaves out, and without the older names for norms.
std::string standard_name(std::string name, const std::string& prefix) {
  for (const char* root : {"embeddings.", "encoder.", "transformer.", "pooler."}) {
    if (name.starts_with(root)) name.insert(0, prefix);
  }
  if (name.ends_with(".gamma")) return name.substr(0, name.size() - 5) + "weight";
  return name.ends_with(".beta") ? name.substr(0, name.size() - 4) + "bias" : name;
}

/// The number of the encoder's layer that this weight is in, or -1.
int64_t layer_of(std::string_view name) {
  int64_t layer = -1;
  for (const std::string_view start :
       {"bert.encoder.layer.", "distilbert.transformer.layer.", "roberta.encoder.layer."}) {
    if (name.starts_with(start))
      std::from_chars(name.data() + start.size(), name.data() + name.size(), layer);
  }
  return layer;
}

/// Where each wanted label is among the stored ones. Empty unless they are the same labels.
std::vector<int64_t> rows_for(const std::vector<std::string>& wanted,
                              const std::vector<std::string>& stored) {
  if (wanted.size() != stored.size()) return {};
  std::multimap<std::string_view, int64_t> left;
  for (int64_t row = 0; row < std::ssize(stored); ++row) left.emplace(stored[row], row);
  std::vector<int64_t> rows;
  for (const std::string& label : wanted) {
    const auto found = left.lower_bound(label);
    if (found == left.end() || found->first != label) return {};
    rows.push_back(left.extract(found).mapped());
  }
  return rows;
}

int64_t elements_in(const TensorDict& tensors) {
  int64_t count = 0;
  for (const auto& [name, weight] : tensors) count += weight.numel();
  return count;
}

}  // namespace

Pretrained::Pretrained(const fs::path& folder) : Pretrained(folder, read_config(folder)) {}

Pretrained::Pretrained(const fs::path& folder, std::pair<nn::BertConfig, Head> described)
    : config(std::move(described.first)),
      head(described.second),
      tokenizer(folder),
      folder_(folder),
      stored_(config),
      config_json_(read_settings_file(folder / "config.json")) {
  require(tokenizer.size() <= config.vocab_size,
          "{}: the tokenizer has {} ids, but the model only {}", folder_.string(), tokenizer.size(),
          config.vocab_size);
}

IncompatibleKeys Pretrained::load(const TensorDict& own, const nn::BertConfig& of_model,
                                  Head kind) const {
  const fs::path path = folder_ / "model.safetensors";
  const std::vector<int64_t> rows =
      kind == head ? rows_for(of_model.labels, stored_.labels) : std::vector<int64_t>{};
  const std::string output = output_layer(of_model, kind) + ".";
  TensorDict stored;
  std::vector<std::string> unused;
  for (const auto& [stored_name, weight] : load_safetensors(path).tensors) {
    const std::string name = standard_name(stored_name, prefix_for(stored_));
    require(
        layer_of(name) < stored_.num_hidden_layers,
        "{} has more layers than the {} in config.json: it has {}. Correct config.json; for fewer "
        "layers, set num_hidden_layers in the config that the model is made from",
        path.string(), stored_.num_hidden_layers, stored_name);
    if (own.contains(name) && (!rows.empty() || !name.starts_with(output))) {
      require(stored.emplace(name, weight).second, "{} has {} twice, once as {}. Remove one",
              path.string(), name, stored_name);
    } else if (!name.ends_with(".embeddings.position_ids")) {  // which are just 0, 1, 2, …
      unused.push_back(stored_name);
    }
  }
  IncompatibleKeys keys = check_state_dict(path.string(), own, stored, false);
  for (const std::string& name : keys.missing_keys)
    require(!is_of_encoder(name), "{} has no {}", path.string(), name);
  for (const auto& [name, weight] : stored)
    own.at(name).copy_(name.starts_with(output) ? index_select(weight, 0, tensor(rows)) : weight);
  keys.unexpected_keys = std::move(unused);
  return keys;
}

void Pretrained::save(const fs::path& folder, const nn::Module& model, const TensorDict& own,
                      const nn::BertConfig& of_model, Head kind) const {
  require(
      elements_in(model.state_dict()) == elements_in(own),
      "Pretrained::save: the model has weights that transformers' BERT has no place for. Save its "
      "state_dict() with save_safetensors");
  const int64_t outputs = own.at(output_layer(of_model, kind) + ".weight").size(0);
  require(outputs == std::ssize(of_model.labels),
          "Pretrained::save: the classifier has {} outputs, but bert.config.labels has {}. Set a "
          "label for each",
          outputs, of_model.labels.size());
  require(tokenizer.size() <= of_model.vocab_size,
          "Pretrained::save: the tokenizer has {} ids, but the model's vocab_size is only {}",
          tokenizer.size(), of_model.vocab_size);
  std::map<std::string, std::string> files = tokenizer.scheme().files;
  files["config.json"] = config_json_;
  describe_model(files, of_model, kind, std::min(of_model.max_length(), tokenizer.max_length()));
  write_model_folder(folder, files, own);
}

int64_t Pretrained::max_length() const {
  return std::min(config.max_length(), tokenizer.max_length());
}

template <class Model>
Model Pretrained::open(std::optional<nn::Weights> weights) const {
  const std::string path = folder_.string();
  constexpr bool tags = std::same_as<Model, nn::BertForTokenClassification>;
  constexpr bool has_head = !std::same_as<Model, nn::BertModel>;
  if (has_head) {
    require(head == (tags ? Head::Token : Head::Sequence),
            "{0} has no head to {1} with; spool-finetune train --task {1} gives it one", path,
            tags ? "tag" : "classify");
    require(config.labels.size() > 1, "{} gives one score, and not a choice of labels", path);
  }
  Model model = [&] {
    const nn::init::Skip skip;
    return Model(config);
  }();
  const auto [missing, unused] = load(model);
  for (const std::string& name : missing) fail("{} has no {}", path, name);
  for (const std::string& name : unused) {
    require(is_left_from_pretraining(name) ||
                (!has_head && !is_of_encoder(standard_name(name, prefix_for(stored_)))),
            "{} has the weight {}, which spool cannot use, so its answers would not be the model's",
            path, name);
  }
  if (weights) nn::freeze(model, *weights);
  return model;
}
template nn::BertModel Pretrained::open(std::optional<nn::Weights>) const;
template nn::BertForSequenceClassification Pretrained::open(std::optional<nn::Weights>) const;
template nn::BertForTokenClassification Pretrained::open(std::optional<nn::Weights>) const;

IncompatibleKeys Pretrained::load(nn::BertModel& model) const {
  IncompatibleKeys keys = load(views_of(model), model.config, Head::None);
  model.eval();
  return keys;
}

IncompatibleKeys Pretrained::load(nn::BertForSequenceClassification& model) const {
  IncompatibleKeys keys = load(views_of(model), model.bert.config, Head::Sequence);
  model.eval();
  return keys;
}

IncompatibleKeys Pretrained::load(nn::BertForTokenClassification& model) const {
  IncompatibleKeys keys = load(views_of(model), model.bert.config, Head::Token);
  model.eval();
  return keys;
}

void Pretrained::save(const fs::path& folder,
                      const nn::BertForSequenceClassification& model) const {
  save(folder, model, views_of(model), model.bert.current_config(), Head::Sequence);
}

void Pretrained::save(const fs::path& folder, const nn::BertForTokenClassification& model) const {
  save(folder, model, views_of(model), model.bert.current_config(), Head::Token);
}

}  // namespace spool::data
