#include "spool/data/pretrained_llama.hpp"

#include <set>

#include "folder.hpp"
#include "fused/frozen.hpp"
#include "spool/autograd.hpp"
#include "spool/data/safetensors.hpp"
#include "spool/nn/init.hpp"
#include "tokenizer/scheme.hpp"

namespace spool::data {
namespace {

nn::LlamaConfig read_llama_config(const std::filesystem::path& folder) {
  require_model_folder(folder);
  const Settings file(folder / "config.json");
  require_known_version(file);
  require(file["model_type"].is_string(), "{} has no \"model_type\"", file.name);
  file.allow_only("model_type", {"llama"});
  file.allow_only("architectures/0", {"LlamaForCausalLM"});
  file.allow_only("hidden_act", {"silu"});
  for (const char* setting : {"attention_bias", "mlp_bias"}) file.allow_only(setting, {false});
  for (const char* setting :
       {"quantization_config", "sliding_window", "transformers_weights", "auto_map"})
    file.allow_only(setting, {nullptr});
  for (const std::string rope : {"", "rope_scaling/", "rope_parameters/"}) {
    for (const char* key : {"rope_type", "type"}) file.allow_only(rope + key, {"default"});
    file.allow_only(rope + "partial_rotary_factor", {1});
  }

  nn::LlamaConfig c;
  const auto size = [&](const char* key, int64_t otherwise) {
    const int64_t value = file.get(key, otherwise);
    require(value > 0 && value <= INT32_MAX, "{}: \"{}\" must be positive, got {}", file.name, key,
            value);
    return value;
  };
  c.vocab_size = size("vocab_size", c.vocab_size);
  c.hidden_size = size("hidden_size", c.hidden_size);
  c.intermediate_size = size("intermediate_size", c.intermediate_size);
  c.num_hidden_layers = size("num_hidden_layers", c.num_hidden_layers);
  c.num_attention_heads = size("num_attention_heads", c.num_attention_heads);
  c.num_key_value_heads = size("num_key_value_heads", c.num_attention_heads);
  c.max_position_embeddings = size("max_position_embeddings", c.max_position_embeddings);
  c.rms_norm_eps = file.get("rms_norm_eps", c.rms_norm_eps);
  for (const std::string rope : {"", "rope_parameters/", "rope_scaling/"})
    c.rope_theta = file.get(rope + "rope_theta", c.rope_theta);
  c.attention_dropout = file.get("attention_dropout", c.attention_dropout);
  c.tie_word_embeddings = file.get("tie_word_embeddings", c.tie_word_embeddings);
  file.allow_only("head_dim", {c.hidden_size / c.num_attention_heads});
  return c;
}

/// A folder's tensors by name, whichever file has each.
class Shards {
 public:
  explicit Shards(const std::filesystem::path& folder) : folder_(folder.string()) {
    std::set<std::string> names;
    if (std::filesystem::exists(folder / "model.safetensors")) {
      names.insert("model.safetensors");
    } else {
      const Settings index(folder / "model.safetensors.index.json");
      for (const nlohmann::json& name : index["weight_map"])
        names.insert(index.as<std::string>("a file's name", name));
    }
    require(!names.empty() || !std::filesystem::exists(folder / "model.safetensors.index.json"),
            "{}: the \"weight_map\" of model.safetensors.index.json names no files", folder_);
    if (names.empty()) explain_missing_weights(folder);
    for (const std::string& name : names) {
      const auto file = std::make_shared<SafetensorsFile>(folder / name);
      for (const auto& [key, shape] : file->shapes())
        require(files_.emplace(key, file).second, "{} has {} in two files", folder_, key);
    }
  }

  bool has(const std::string& name) const { return files_.contains(name); }
  void require_shape(const std::string& name, const Dims& shape) const {
    require(has(name), "{} has no {}", folder_, name);
    require(files_.at(name)->shapes().at(name) == shape,
            "{}: {} has shape {}, but config.json calls for {}", folder_, name,
            files_.at(name)->shapes().at(name), shape);
  }
  const SafetensorsFile& take(const std::string& name, const Dims& shape) {
    require_shape(name, shape);
    taken_.insert(name);
    return *files_.at(name);
  }
  void refuse_the_rest() const {
    for (const auto& [name, file] : files_) {
      require(
          taken_.contains(name) || name.ends_with("rotary_emb.inv_freq"),
          "{} has the weight {}, which spool cannot use, so its answers would not be the model's",
          folder_, name);
    }
  }

 private:
  std::string folder_;
  std::map<std::string, std::shared_ptr<SafetensorsFile>> files_;
  std::set<std::string> taken_;
};

/// One of the model's tensors, and the names and rows of transformers' that it is a stack of.
struct Stack {
  Tensor weight;
  std::vector<std::pair<std::string, int64_t>> parts;
};

std::vector<Stack> stacks_of(const nn::LlamaForCausalLM& model) {
  std::vector<Stack> stacks;
  const auto add = [&](const std::string& name, const Tensor& weight) {
    stacks.push_back({weight, {{name + ".weight", weight.size(0)}}});
  };
  add("model.embed_tokens", model.embed_tokens.weight);
  if (!model.lm_head.weight.is(model.embed_tokens.weight)) add("lm_head", model.lm_head.weight);
  add("model.norm", model.decoder.norm.value().weight);
  for (size_t i = 0; const nn::TransformerEncoderLayer& layer : model.decoder.layers) {
    const std::string prefix = fmt::format("model.layers.{}.", i++);
    stacks.push_back({layer.self_attn.in_proj_weight, {}});
    for (size_t k = 0; const int64_t rows : layer.self_attn.projected_widths())
      stacks.back().parts.emplace_back(
          fmt::format("{}self_attn.{}_proj.weight", prefix, "qkv"[k++]), rows);
    add(prefix + "self_attn.o_proj", layer.self_attn.out_proj.weight);
    add(prefix + "mlp.gate_proj", layer.gate.value().weight);
    add(prefix + "mlp.up_proj", layer.linear1.weight);
    add(prefix + "mlp.down_proj", layer.linear2.weight);
    add(prefix + "input_layernorm", layer.norm1.weight);
    add(prefix + "post_attention_layernorm", layer.norm2.weight);
  }
  return stacks;
}

void fill(const Stack& stack, Shards& shards, std::optional<nn::Weights> form) {
  const auto file_of = [&](const auto& part) -> const SafetensorsFile& {
    return shards.take(part.first, stack.weight.shape().with(0, part.second));
  };
  const auto rows = [&](int64_t first, int64_t count) {
    std::vector<Tensor> pieces;
    for (const auto& part : stack.parts) {
      const auto within = [&](int64_t row) { return std::clamp<int64_t>(row, 0, part.second); };
      pieces.push_back(file_of(part).read(part.first, within(first), within(first + count)));
      first -= part.second;
    }
    return cat(pieces);
  };
  if (stack.weight.dim() == 1)
    return void(stack.weight.detach().copy_(rows(0, stack.weight.size(0))));
  const bool is_bfloat16 = std::ranges::all_of(stack.parts, [&](const auto& part) {
    return file_of(part).stored_type(part.first) == "BF16";
  });
  nn::freeze(stack.weight,
             form.value_or(is_bfloat16 ? nn::Weights::BFloat16 : nn::Weights::Float32), rows);
}

/// With no values yet, and no memory touched.
nn::LlamaForCausalLM unfilled(const nn::LlamaConfig& config) {
  const nn::init::Skip skip;
  return nn::LlamaForCausalLM(config);
}

}  // namespace

PretrainedLlama::PretrainedLlama(const std::filesystem::path& folder)
    : config(read_llama_config(folder)), tokenizer(folder), folder_(folder) {
  require(tokenizer.size() <= config.vocab_size,
          "{}: the tokenizer has {} ids, but the model only {}", folder.string(), tokenizer.size(),
          config.vocab_size);
  for (const char* name : {"config.json", "generation_config.json"}) {
    if (!std::filesystem::exists(folder / name)) continue;
    const Settings file(folder / name, files_[name] = read_settings_file(folder / name));
    const auto token = [&](const char* key, const nlohmann::json& value) {
      const auto id = file.as<int64_t>(key, value);
      require(id >= 0 && id < tokenizer.size(), "{}: \"{}\" is {}, which the tokenizer lacks",
              file.name, key, id);
      return id;
    };
    if (!file["bos_token_id"].is_null()) bos_token_id = token("bos_token_id", file["bos_token_id"]);
    if (!file["eos_token_id"].empty()) eos_token_ids.clear();
    for (const nlohmann::json& id : file["eos_token_id"])
      eos_token_ids.push_back(token("eos_token_id", id));
  }
}

nn::LlamaForCausalLM PretrainedLlama::open(std::optional<nn::Weights> weights) const {
  Shards shards(folder_);
  // So that wrong sizes cannot ask for more memory than the files have.
  shards.require_shape("model.embed_tokens.weight", {config.vocab_size, config.hidden_size});
  for (int64_t layer = 0; layer < config.num_hidden_layers; ++layer)
    shards.require_shape(fmt::format("model.layers.{}.mlp.up_proj.weight", layer),
                         {config.intermediate_size, config.hidden_size});
  nn::LlamaConfig stored = config;
  stored.tie_word_embeddings = config.tie_word_embeddings && !shards.has("lm_head.weight");
  nn::LlamaForCausalLM model = unfilled(stored);
  for (const Stack& stack : stacks_of(model)) fill(stack, shards, weights);
  shards.refuse_the_rest();
  model.requires_grad_(false);
  model.eval();
  return model;
}

void PretrainedLlama::save(const std::filesystem::path& folder,
                           const nn::LlamaForCausalLM& model) const {
  TensorDict weights;
  for (const auto& [weight, parts] : stacks_of(model)) {
    require(
        !has_addend(weight),
        "PretrainedLlama::save: the model has a LoRA, which would be lost; call its merge() first");
    const Tensor values = is_frozen_matrix(weight) ? thawed_copy(weight) : weight.detach();
    require(all(isfinite(values)).item<bool>(),
            "PretrainedLlama::save: {} is not finite, so nothing was saved", parts[0].first);
    for (int64_t first = 0; const auto& [name, rows] : parts) {
      weights[name] = slice(values, 0, first, first + rows);
      first += rows;
    }
  }
  Settings file("config.json", files_.at("config.json"));
  require(std::ssize(model.decoder.layers) == config.num_hidden_layers &&
              model.embed_tokens.weight.shape() == Dims{config.vocab_size, config.hidden_size},
          "PretrainedLlama::save: the model's sizes are not those in {}'s config.json",
          folder_.string());
  file.root.erase("torch_dtype");
  file.root["dtype"] = "float32";
  file.root["tie_word_embeddings"] = !weights.contains("lm_head.weight");
  file.root["spool_folder_version"] = folder_version;
  std::map<std::string, std::string> files = tokenizer.scheme().files;
  files.insert(files_.begin(), files_.end());
  files["config.json"] = file.text();
  write_model_folder(folder, files, weights);
}

}  // namespace spool::data
