#include "config.hpp"

#include <algorithm>

#include "folder.hpp"

namespace spool::data {
namespace {

constexpr const char* sequence_head = "ForSequenceClassification";
constexpr const char* token_head = "ForTokenClassification";

/// In the order of `nn::Activation`.
constexpr std::array activation_names{"relu", "gelu", "silu"};

/// Calls `each` with every number in `config` and its keys for BERT and for DistilBERT, which
/// lacks two. Reading and writing share this list.
void for_each_number(auto& config, const auto& each) {
  each(config.vocab_size, "vocab_size", "vocab_size");
  each(config.hidden_size, "hidden_size", "dim");
  each(config.num_hidden_layers, "num_hidden_layers", "n_layers");
  each(config.num_attention_heads, "num_attention_heads", "n_heads");
  each(config.intermediate_size, "intermediate_size", "hidden_dim");
  each(config.max_position_embeddings, "max_position_embeddings", "max_position_embeddings");
  each(config.type_vocab_size, "type_vocab_size", "");
  each(config.layer_norm_eps, "layer_norm_eps", "");
  each(config.hidden_dropout_prob, "hidden_dropout_prob", "dropout");
  each(config.attention_probs_dropout_prob, "attention_probs_dropout_prob", "attention_dropout");
  each(config.classifier_dropout, "classifier_dropout", "seq_classif_dropout");
}

Pretrained::Head head_of(const Settings& file) {
  const std::string architectures = file["architectures"].dump();
  if (architectures.find(sequence_head) != std::string::npos) return Pretrained::Head::Sequence;
  return architectures.find(token_head) != std::string::npos ? Pretrained::Head::Token
                                                             : Pretrained::Head::None;
}

int64_t count_labels(const Settings& file) {
  const auto named = static_cast<int64_t>(file["id2label"].size());
  const auto count = file.get<int64_t>("num_labels", named > 0 ? named : 2);
  require(count > 0, "{}: \"num_labels\" must be positive, got {}", file.name, count);
  require(named == 0 || named == count,
          "{}: \"num_labels\" is {}, but \"id2label\" has {}. Remove the wrong one", file.name,
          count, named);
  return count;
}

std::string label_in(const Settings& file, int64_t id) {
  if (file["id2label"].empty()) return fmt::format("LABEL_{}", id);  // as transformers names it
  const std::string place = fmt::format("id2label/{}", id);
  return file.as<std::string>(place, file[place]);
}

void require_weights_for(const nn::BertConfig& config, int64_t labels,
                         const std::filesystem::path& folder) {
  const std::filesystem::path weights = folder / "model.safetensors";
  if (!std::filesystem::is_regular_file(weights)) explain_missing_weights(folder);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double rows = real(config.vocab_size) + real(config.max_position_embeddings) +
                      real(config.type_vocab_size) + real(labels) +
                      real(config.num_hidden_layers) *
                          (4 * real(config.hidden_size) + 2 * real(config.intermediate_size));
  require(2 * rows * real(config.hidden_size) <=
              static_cast<double>(std::filesystem::file_size(weights)),
          "{} is too small for the sizes in config.json. Is it cut short, or a Git LFS pointer?",
          weights.string());
}

}  // namespace

std::pair<nn::BertConfig, Pretrained::Head> read_config(const std::filesystem::path& folder) try {
  require_model_folder(folder);
  const Settings file(folder / "config.json");
  require_known_version(file);
  file.allow_only("model_type", {"bert", "distilbert", "roberta"});
  file.allow_only("position_embedding_type", {"absolute"});
  for (const char* setting : {"is_decoder", "add_cross_attention"})
    file.allow_only(setting, {false});
  file.allow_only("pruned_heads", {nlohmann::json::object()});
  file.allow_only("transformers_weights", {"model.safetensors"});
  file.allow_only("problem_type", {"single_label_classification"});

  const bool distil = file["model_type"] == "distilbert";
  nn::BertConfig config{.is_roberta = file["model_type"] == "roberta"};
  config.classifier_dropout = distil ? 0.2 : file.get("hidden_dropout_prob", 0.1);
  if (distil) {
    config.num_hidden_layers = 6;
    config.type_vocab_size = 0;
  }
  for_each_number(config, [&]<class T>(T& value, const char* bert_key, const char* distil_key) {
    const std::string key = distil ? distil_key : bert_key;
    if (key.empty()) return;
    value = file.get(key, value);
    require(std::integral<T> ? value > 0 : value >= 0, "{}: \"{}\" must be positive, got {}",
            file.name, key, value);
  });

  const char* const activation = distil ? "activation" : "hidden_act";
  file.allow_only(activation, {activation_names[0], activation_names[1], activation_names[2]});
  config.hidden_act = static_cast<nn::Activation>(
      std::ranges::find(activation_names, file.get<std::string>(activation, "gelu")) -
      activation_names.begin());
  config.pad_token_id = file.get<int64_t>("pad_token_id", config.is_roberta ? 1 : 0);
  if (file.root.contains("pad_token_id") && file["pad_token_id"].is_null())
    config.pad_token_id.reset();
  require(!config.is_roberta || (config.pad_token_id >= 0 &&
                                 config.pad_token_id < config.max_position_embeddings - 3),
          "{}: RoBERTa counts positions from \"pad_token_id\", so it needs a small one", file.name);

  const Pretrained::Head head = head_of(file);
  const int64_t labels = head == Pretrained::Head::None ? 0 : count_labels(file);
  require_weights_for(config, labels, folder);
  for (int64_t id = 0; id < labels; ++id) config.labels.push_back(label_in(file, id));
  return {std::move(config), head};
} catch (const std::bad_alloc&) {
  fail_for_memory(folder / "config.json");
}

void describe_model(std::map<std::string, std::string>& files, const nn::BertConfig& config,
                    Pretrained::Head head, int64_t max_length) {
  const bool distil = is_distilbert(config);
  const std::string family = config.is_roberta ? "Roberta" : distil ? "DistilBert" : "Bert";
  require(
      !distil || config.layer_norm_eps == nn::BertConfig{}.layer_norm_eps,
      "Pretrained::save: a DistilBERT's folder cannot state a layer_norm_eps of {}. Leave it at {}",
      config.layer_norm_eps, nn::BertConfig{}.layer_norm_eps);

  Settings tokenizer("tokenizer_config.json", files.at("tokenizer_config.json"));
  tokenizer.root.erase("max_len");
  tokenizer.root["model_max_length"] = max_length;
  if (!config.is_roberta) tokenizer.root["tokenizer_class"] = family + "Tokenizer";
  // A tagger learns from `encode_words`, which puts a space before the first word too.
  if (config.is_roberta && head == Pretrained::Head::Token)
    tokenizer.root["add_prefix_space"] = true;
  files["tokenizer_config.json"] = tokenizer.text();

  Settings file("config.json", files.at("config.json"));
  nlohmann::json& json = file.root;
  for (const char* stale : {"id2label", "label2id", "num_labels", "_num_labels", "torch_dtype",
                            "finetuning_task", "problem_type", "auto_map", "tokenizer_class",
                            "sinusoidal_pos_embds", "activation", "hidden_act"})
    json.erase(stale);
  for_each_number(config, [&](auto value, const char* bert_key, const char* distil_key) {
    json.erase(bert_key);
    json.erase(distil_key);
    if (const std::string key = distil ? distil_key : bert_key; !key.empty()) json[key] = value;
  });
  json[distil ? "activation" : "hidden_act"] =
      activation_names.at(static_cast<size_t>(config.hidden_act));
  json["pad_token_id"] = config.pad_token_id ? nlohmann::json(*config.pad_token_id) : nullptr;
  // This tells if tokenizer_config.json is lost.
  if (!config.is_roberta) json["do_lower_case"] = tokenizer["do_lower_case"];
  json["model_type"] = model_type_of(config);
  json["architectures"] = {family + (head == Pretrained::Head::Token ? token_head : sequence_head)};
  json["dtype"] = "float32";
  json["spool_folder_version"] = folder_version;
  for (size_t id = 0; id < config.labels.size(); ++id) {
    json["id2label"][std::to_string(id)] = config.labels[id];
    json["label2id"][config.labels[id]] = id;
  }
  files["config.json"] = file.text();
}

}  // namespace spool::data
