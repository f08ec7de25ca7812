// A model's weights under transformers' names, from a folder and back.
#include "spool/data/pretrained.hpp"

#include "pretrained/config.hpp"
#include "pretrained/settings.hpp"
#include "spool/autograd.hpp"
#include "spool/data/files.hpp"
#include "spool/data/safetensors.hpp"

namespace spool::data {
namespace {

namespace fs = std::filesystem;

std::string prefix_for(const nn::BertConfig& config) {
  return is_distilbert(config) ? "distilbert." : "bert.";
}

void name_module(TensorDict& names, const std::string& name, const nn::Module& module) {
  for (const auto& [part, tensor] : module.state_dict())
    names[fmt::format("{}.{}", name, part)] = tensor;
}

/// These share the model's elements.
TensorDict views_of(const nn::BertModel& model) {
  const bool distil = is_distilbert(model.config);
  const std::string root = prefix_for(model.config);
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
    for (size_t k = 0; k < projections.size(); ++k) {
      names[projections.at(k) + ".weight"] = chunk(layer.self_attn.in_proj_weight.detach(), 3)[k];
      names[projections.at(k) + ".bias"] = chunk(layer.self_attn.in_proj_bias.detach(), 3)[k];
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
  name_module(names, is_distilbert(model.bert.config) ? "pre_classifier" : "bert.pooler.dense",
              model.pooler);
  name_module(names, "classifier", model.classifier);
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

}  // namespace

Pretrained::Pretrained(const fs::path& folder) : Pretrained(folder, read_config(folder)) {}

Pretrained::Pretrained(const fs::path& folder, std::pair<nn::BertConfig, Head> described)
    : config(std::move(described.first)),
      head(described.second),
      tokenizer(folder),
      folder_(folder) {
  require(tokenizer.size() <= config.vocab_size,
          "{}: the tokenizer has {} ids, but the model only {}", folder_.string(), tokenizer.size(),
          config.vocab_size);
  for (const char* name : settings_files) {
    if (fs::exists(folder_ / name)) files_[name] = read_settings_file(folder_ / name);
  }
}

IncompatibleKeys Pretrained::load(const TensorDict& own, const nn::BertConfig& of_model,
                                  Head kind) const {
  const fs::path path = folder_ / "model.safetensors";
  const bool keeps_head = kind == head && of_model.labels == config.labels;
  TensorDict stored;
  std::vector<std::string> unused;
  for (const auto& [stored_name, tensor] : load_safetensors(path).tensors) {
    const std::string name = standard_name(stored_name, prefix_for(config));
    if (own.contains(name) && (keeps_head || !name.starts_with("classifier."))) {
      stored[name] = tensor;
    } else if (!name.ends_with(".position_ids")) {  // which are just 0, 1, 2, …
      unused.push_back(stored_name);
    }
  }
  IncompatibleKeys keys = check_state_dict(path.string(), own, stored, false);
  for (const std::string& name : keys.missing_keys)
    require(!is_of_encoder(name), "{} has no {}", path.string(), name);
  for (const auto& [name, tensor] : stored) own.at(name).copy_(tensor);
  keys.unexpected_keys = std::move(unused);
  return keys;
}

void Pretrained::save(const fs::path& folder, const TensorDict& own, const nn::BertConfig& of_model,
                      Head kind) const {
  std::map<std::string, std::string> files = files_;
  files["config.json"] = with_head(files["config.json"], of_model, kind);
  std::vector<std::string> names(settings_files.begin(), settings_files.end());
  names.emplace_back("model.safetensors");
  write_folder(folder, names, [&](const fs::path& draft) {
    for (const auto& [name, bytes] : files) write_file(draft / name, {bytes});
    save_safetensors(draft / "model.safetensors", own, {{"format", "pt"}});
  });
}

int64_t Pretrained::max_length() const { return config.max_position_embeddings; }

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
  save(folder, views_of(model), model.bert.config, Head::Sequence);
}

void Pretrained::save(const fs::path& folder, const nn::BertForTokenClassification& model) const {
  save(folder, views_of(model), model.bert.config, Head::Token);
}

}  // namespace spool::data
