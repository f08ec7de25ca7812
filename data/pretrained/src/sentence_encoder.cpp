#include "spool/data/sentence_encoder.hpp"

#include "settings.hpp"
#include "spool/nn.hpp"

namespace spool::data {
namespace {

/// Each way to pool and its flag in older files, in the order in which their results are joined.
constexpr std::array<std::pair<const char*, const char*>, 6> pooling_modes{
    {{"cls", "cls_token"},
     {"max", "max_tokens"},
     {"mean", "mean_tokens"},
     {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
     {"weightedmean", "weightedmean_tokens"},
     {"lasttoken", "lasttoken"}}};

std::vector<std::string> read_pooling(const Settings& file) {
  require(
      !file.root.empty(),
      "{} is missing or empty, but modules.json needs it. Download the folder with its subfolders",
      file.name);
  std::vector<std::string> modes;
  for (const nlohmann::json& mode : file["pooling_mode"]) {  // which is one, or a list
    modes.push_back(file.as<std::string>("pooling_mode", mode));
    require(std::ranges::any_of(pooling_modes,
                                [&](const auto& known) { return modes.back() == known.first; }),
            "{}: spool does not support the pooling_mode \"{}\"", file.name, modes.back());
  }
  if (!modes.empty()) return modes;
  for (const auto& [mode, flag] : pooling_modes) {
    if (file.get(std::string("pooling_mode_") + flag, false)) modes.emplace_back(mode);
  }
  return modes.empty() ? std::vector<std::string>{"mean"} : modes;
}

Tensor pool_by(const std::string& mode, const nn::PackedSequence& tokens) {
  if (mode == "cls") return nn::first_step(tokens);
  if (mode == "lasttoken") return nn::last_step(tokens);
  if (mode == "max") return nn::max_pool(tokens);
  if (mode == "mean") return nn::mean_pool(tokens);
  const Tensor lengths = tensor(tokens.lengths()).unsqueeze(1);
  if (mode == "mean_sqrt_len_tokens") return nn::sum_pool(tokens) / sqrt(lengths);
  const Tensor steps = arange(1, std::ssize(tokens.batch_sizes()) + 1);
  const Tensor weights = repeat_interleave(steps, tensor(tokens.batch_sizes())).unsqueeze(1);
  return nn::sum_pool(tokens.with_data(tokens.data() * weights)) / (lengths * (lengths + 1) / 2);
}

}  // namespace

SentenceEncoder::Recipe::Recipe(const std::filesystem::path& folder) : model(folder) {
  const std::filesystem::path path = folder / "modules.json";
  if (!std::filesystem::exists(path)) return;
  const Settings modules(path, "{\"modules\": " + read_settings_file(path) + "}");
  const Settings general(folder / "config_sentence_transformers.json");
  general.allow_only("model_type", {"SentenceTransformer"});
  general.allow_only("truncate_dim", {nullptr});
  if (const auto name = general.get<std::string>("default_prompt_name", ""); !name.empty())
    prompt = general.as<std::string>("prompts/" + name, general["prompts/" + name]);

  constexpr std::array supported{".Transformer", ".Pooling", ".Normalize"};
  const size_t count = modules["modules"].size();
  for (size_t i = 0; i < std::max<size_t>(count, 2); ++i) {
    const auto type = modules.get<std::string>(fmt::format("modules/{}/type", i), "nothing");
    require(i < supported.size() && type.starts_with("sentence_transformers.") &&
                type.ends_with(supported.at(i)),
            "{}: module {} is {}. spool supports a Transformer, a Pooling and then a Normalize",
            modules.name, i, type);
  }
  model = folder / modules.get<std::string>("modules/0/path", "");
  const Settings pool(folder / modules.get<std::string>("modules/1/path", "") / "config.json");
  pooling = read_pooling(pool);
  if (!prompt.empty()) pool.allow_only("include_prompt", {true});
  normalizes = count > 2;

  const Settings reading(model / "sentence_bert_config.json");
  reading.allow_only("transformer_task", {"feature-extraction"});
  for (const auto& [key, value] : reading.root.items()) {
    if (key.ends_with("args")) reading.allow_only(key, {nlohmann::json::object()});
  }
  lowercases = reading.get("do_lower_case", false);
  max_length = reading.get("max_seq_length", max_length);
  require(max_length > 2, "{}: \"max_seq_length\" must be above 2, got {}", reading.name,
          max_length);
}

SentenceEncoder::SentenceEncoder(const std::filesystem::path& folder,
                                 std::optional<nn::Weights> weights)
    : recipe_(folder), folder_(recipe_.model), model_(folder_.open<nn::BertModel>(weights)) {
  recipe_.max_length = recipe_.max_length == INT64_MAX
                           ? folder_.max_length()
                           : std::min(recipe_.max_length, folder_.config.max_length());
  require(
      !recipe_.lowercases || folder_.tokenizer.encode("A").ids == folder_.tokenizer.encode("a").ids,
      "{}: spool supports \"do_lower_case\" in sentence_bert_config.json only if the tokenizer "
      "lowers case too",
      folder.string());
}

Encoding SentenceEncoder::pieces(std::string_view text) const {
  return folder_.tokenizer.encode(std::string(recipe_.prompt).append(text), {recipe_.max_length});
}

Tensor SentenceEncoder::pooled(const nn::PackedSequence& tokens) const {
  std::vector<Tensor> parts;
  parts.reserve(recipe_.pooling.size());
  for (const std::string& mode : recipe_.pooling) parts.push_back(pool_by(mode, tokens));
  return recipe_.normalizes ? normalize(cat(parts, 1)) : cat(parts, 1);
}

Tensor SentenceEncoder::encode(const std::vector<std::string>& texts) const {
  constexpr int64_t tokens_at_once = 1024;  // more are no faster, and take more memory
  const NoGrad guard;
  std::vector<Tensor> vectors{empty({0, std::ssize(recipe_.pooling) * model_.config.hidden_size})};
  for (auto text = texts.begin(); text != texts.end();) {
    std::vector<Tensor> batch;
    for (int64_t tokens = 0; text != texts.end() && tokens < tokens_at_once; ++text)
      tokens += batch.emplace_back(tensor(pieces(*text).ids)).numel();
    vectors.push_back(pooled(model_(nn::pack_sequence(batch))));
  }
  Tensor all_vectors = cat(vectors);
  require(all(isfinite(all_vectors)).item<bool>(),
          "{} is damaged: its weights give NaN or infinity", recipe_.model.string());
  return all_vectors;
}

}  // namespace spool::data
