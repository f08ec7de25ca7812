#include "common/model_file.hpp"

#include <algorithm>
#include <charconv>

namespace examples {

using namespace spool;

void require_finite(const nn::Module& model) {
  for (const auto& [name, weight] : model.state_dict()) {
    require(all(isfinite(weight)).item<bool>(),
            "training diverged: {} is not finite, so nothing was saved; try a lower --lr", name);
  }
}

void save_model(const std::string& path, const ModelFormat& format, const nn::Module& model,
                data::Metadata settings) {
  require_finite(model);
  settings["format"] = format.name;
  settings["format_version"] = std::to_string(format.version);
  data::save_safetensors(path, model.state_dict(), settings);
}

std::string tokens_json(const data::Vocabulary& vocabulary) {
  data::Vocabulary plain;
  plain.add_all(vocabulary.tokens());
  return plain.to_json();
}

ModelFile::ModelFile(std::string path, const ModelFormat& format)
    : path_(std::move(path)), file_(data::load_safetensors(path_)) {
  require(file_.metadata.contains("format") && text("format") == format.name,
          "{} is not a {} model", path_, format.name);
  require(version() <= format.version,
          "{} has format version {}, but this {} reads only up to {}; use a newer one", path_,
          version(), format.name, format.version);
}

const std::string& ModelFile::text(const std::string& key) const {
  const auto found = file_.metadata.find(key);
  if (found == file_.metadata.end()) damaged(fmt::format("its metadata has no \"{}\"", key));
  return found->second;
}

std::string ModelFile::choice(const std::string& key,
                              const std::vector<std::string>& choices) const {
  if (std::find(choices.begin(), choices.end(), text(key)) == choices.end())
    damaged(fmt::format("its {} is \"{}\"", key, text(key)));
  return text(key);
}

int64_t ModelFile::number(const std::string& key, int64_t low, int64_t high) const {
  const std::string& digits = text(key);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0' || value < low || value > high)
    damaged(fmt::format("its {} is \"{}\"", key, digits));
  return value;
}

data::Vocabulary ModelFile::vocabulary(const std::string& key,
                                       const data::VocabularyOptions& options) const {
  const std::string& json = text(key);
  data::Vocabulary tokens;
  try {
    tokens = data::Vocabulary::from_json(json, options);
  } catch (const Error& error) {
    damaged(fmt::format("in its \"{}\": {}", key, error.what()));
  }
  if (tokens.size() == 0) damaged(fmt::format("its \"{}\" is empty", key));
  return tokens;
}

void ModelFile::require_weight(const std::string& name, const Dims& shape) const {
  const auto found = file_.tensors.find(name);
  if (found == file_.tensors.end() || found->second.shape() != shape) {
    damaged(
        fmt::format("its metadata calls for a weight {} of shape {}, which it lacks", name, shape));
  }
}

void ModelFile::load_into(nn::Module& model) const {
  for (const auto& [name, weight] : file_.tensors) {
    if (!all(isfinite(weight))) damaged(fmt::format("{} holds NaN or infinity", name));
  }
  try {
    check_state_dict("module", model.state_dict(), file_.tensors);
  } catch (const Error& error) {
    fail("{} is damaged: {}", path_, detail::Lines{error.what()});
  }
  model.load_state_dict(file_.tensors);
  model.eval();
}

void ModelFile::damaged(const std::string& reason) const {
  fail("{} is damaged: {}", path_, reason);
}

}  // namespace examples
