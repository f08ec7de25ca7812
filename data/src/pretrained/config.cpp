#include "pretrained/config.hpp"

#include "pretrained/settings.hpp"

namespace spool::data {
namespace {

constexpr int64_t folder_version = 1;
constexpr const char* sequence_head = "ForSequenceClassification";
constexpr const char* token_head = "ForTokenClassification";

Pretrained::Head head_of(const Settings& file) {
  const std::string architectures = file["architectures"].dump();
  if (architectures.find(sequence_head) != std::string::npos) return Pretrained::Head::Sequence;
  return architectures.find(token_head) != std::string::npos ? Pretrained::Head::Token
                                                             : Pretrained::Head::None;
}

std::vector<std::string> labels_in(const Settings& file) {
  if (file["id2label"].empty()) return {"LABEL_0", "LABEL_1"};  // transformers leaves these out
  std::vector<std::string> labels;
  while (labels.size() < file["id2label"].size()) {
    const std::string place = fmt::format("id2label/{}", labels.size());
    labels.push_back(file.as<std::string>(place, file[place]));
  }
  return labels;
}

void require_weights_for(const nn::BertConfig& config, const std::filesystem::path& folder) {
  const std::filesystem::path weights = folder / "model.safetensors";
  require(
      std::filesystem::exists(weights) || !std::filesystem::exists(folder / "pytorch_model.bin"),
      "{} has its weights only as a pickle, pytorch_model.bin, which spool does not read. "
      "Load it in transformers, and save_pretrained() writes a model.safetensors",
      folder.string());
  require(std::filesystem::is_regular_file(weights), "{} has no model.safetensors",
          folder.string());
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double rows = real(config.vocab_size) + real(config.max_position_embeddings) +
                      real(config.type_vocab_size) +
                      real(config.num_hidden_layers) *
                          (4 * real(config.hidden_size) + 2 * real(config.intermediate_size));
  require(2 * rows * real(config.hidden_size) <=
              static_cast<double>(std::filesystem::file_size(weights)),
          "{} is too small for the sizes in config.json. Is it cut short, or a Git LFS pointer?",
          weights.string());
}

}  // namespace

std::pair<nn::BertConfig, Pretrained::Head> read_config(const std::filesystem::path& folder) {
  require(std::filesystem::is_directory(folder),
          "{} is not a folder. A pretrained model is one, with a config.json", folder.string());
  require(std::filesystem::exists(folder / "config.json"), "{} has no config.json",
          folder.string());
  const Settings file(folder / "config.json");
  require(file.get("spool_folder_version", folder_version) <= folder_version,
          "{} is from a newer spool", file.name);
  file.allow_only("model_type", {"bert", "distilbert"});
  file.allow_only("position_embedding_type", {"absolute"});
  for (const char* setting : {"is_decoder", "add_cross_attention", "sinusoidal_pos_embds"})
    file.allow_only(setting, {false});
  file.allow_only("pruned_heads", {nlohmann::json::object()});
  file.allow_only("problem_type", {"single_label_classification"});

  const bool distil = file["model_type"] == "distilbert";
  nn::BertConfig config;
  if (distil) config.num_hidden_layers = 6;
  const auto size = [&](int64_t& value, const char* key, const char* distil_key = nullptr) {
    const char* const name = distil && distil_key != nullptr ? distil_key : key;
    value = file.get(name, value);
    require(value > 0, "{}: \"{}\" must be positive, got {}", file.name, name, value);
  };
  size(config.vocab_size, "vocab_size");
  size(config.hidden_size, "hidden_size", "dim");
  size(config.num_hidden_layers, "num_hidden_layers", "n_layers");
  size(config.num_attention_heads, "num_attention_heads", "n_heads");
  size(config.intermediate_size, "intermediate_size", "hidden_dim");
  size(config.max_position_embeddings, "max_position_embeddings");
  size(config.type_vocab_size, "type_vocab_size");
  if (distil) config.type_vocab_size = 0;

  const char* const activation = distil ? "activation" : "hidden_act";
  file.allow_only(activation, {"gelu", "relu"});
  if (file[activation] == "relu") config.hidden_act = nn::Activation::ReLU;
  config.hidden_dropout_prob = file.get(distil ? "dropout" : "hidden_dropout_prob", 0.1);
  config.attention_probs_dropout_prob =
      file.get(distil ? "attention_dropout" : "attention_probs_dropout_prob", 0.1);
  config.classifier_dropout =
      file.get(distil ? "seq_classif_dropout" : "classifier_dropout", config.hidden_dropout_prob);
  if (!distil) config.layer_norm_eps = file.get("layer_norm_eps", config.layer_norm_eps);
  config.pad_token_id = file.get<int64_t>("pad_token_id", 0);
  const Pretrained::Head head = head_of(file);
  if (head != Pretrained::Head::None) config.labels = labels_in(file);
  require_weights_for(config, folder);
  return {config, head};
}

std::string with_head(const std::string& config_json, const nn::BertConfig& config,
                      Pretrained::Head head) {
  nlohmann::json json = nlohmann::json::parse(config_json);
  for (const char* stale :
       {"id2label", "label2id", "num_labels", "_num_labels", "torch_dtype", "finetuning_task"})
    json.erase(stale);
  json["model_type"] = is_distilbert(config) ? "distilbert" : "bert";
  json["architectures"] = {std::string(is_distilbert(config) ? "DistilBert" : "Bert") +
                           (head == Pretrained::Head::Token ? token_head : sequence_head)};
  json["dtype"] = "float32";
  json["spool_folder_version"] = folder_version;
  for (size_t id = 0; id < config.labels.size(); ++id) {
    json["id2label"][std::to_string(id)] = config.labels[id];
    json["label2id"][config.labels[id]] = id;
  }
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace spool::data
