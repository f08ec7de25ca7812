#include "spool/data/model_file.hpp"

#include <algorithm>
#include <charconv>

#include "spool/autograd.hpp"

namespace spool::data {
namespace {

/// -inf is a value that a model may mean, as for a transition that a CRF forbids.
bool is_usable(const Tensor& weight) { return all(weight < INFINITY).item<bool>(); }

template <class T>
std::optional<T> number_in(std::string_view digits) {
  T value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value)
                                                                      : std::nullopt;
}

}  // namespace

ModelSetting::ModelSetting(const std::vector<std::string>& tokens) {
  Vocabulary plain;
  plain.add_all(tokens);
  require(plain.size() == std::ssize(tokens),
          "save_model: a list of {} tokens has only {} that differ", tokens.size(), plain.size());
  text = plain.to_json();
}

void save_model(const std::filesystem::path& path, const nn::Module& model,
                const std::map<std::string, ModelSetting>& settings, const ModelFormat& format) {
  require(format.version >= 1, "save_model: a format's version starts at 1, got {}",
          format.version);
  const TensorDict weights = model.state_dict();
  for (const auto& [name, weight] : weights) {
    require(is_usable(weight),
            "save_model: training diverged: {} is not finite, so nothing was saved; try a lower "
            "learning rate",
            name);
  }
  Metadata metadata{{"format", format.name}, {"format_version", std::to_string(format.version)}};
  for (const auto& [key, value] : settings) {
    require(!key.starts_with("spool_") && metadata.emplace(key, value.text).second,
            "save_model: the file itself uses the key \"{}\"; give the setting another", key);
  }
  save_safetensors(path, weights, metadata);
}

ModelFile::ModelFile(const std::filesystem::path& path, const ModelFormat& format)
    : path_(path.string()), file_(load_safetensors(path)) {
  require(file_.metadata.contains("format") && text("format") == format.name,
          "{} is not a {} model", path_, format.name);
  require(version() <= format.version,
          "{} has format version {}, but this {} reads only up to {}; use a newer one", path_,
          version(), format.name, format.version);
}

std::string ModelFile::text(const std::string& key) const {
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
  const std::optional<int64_t> value = number_in<int64_t>(text(key));
  if (!value || *value < low || *value > high)
    damaged(fmt::format("its {} is \"{}\"", key, text(key)));
  return *value;
}

double ModelFile::real(const std::string& key) const {
  const std::optional<double> value = number_in<double>(text(key));
  if (!value) damaged(fmt::format("its {} is \"{}\"", key, text(key)));
  return *value;
}

Vocabulary ModelFile::vocabulary(const std::string& key, const VocabularyOptions& options) const {
  const std::string json = text(key);
  Vocabulary tokens;
  try {
    tokens = Vocabulary::from_json(json, options);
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
    if (!is_usable(weight)) damaged(fmt::format("{} holds NaN or infinity", name));
  }
  try {
    check_state_dict("module", model.state_dict(), file_.tensors);
  } catch (const Error& error) {
    fail("{} is damaged, or is another model's: {}", path_, spool::detail::Lines{error.what()});
  }
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(file_.tensors,
                               [&](const auto& named) { return named.second.dtype() == dtype; });
  };
  if (has(DType::Float64) && !has(DType::Float32)) model.to(DType::Float64);
  model.load_state_dict(file_.tensors);
  model.eval();
}

void ModelFile::damaged(const std::string& reason) const {
  fail("{} is damaged: {}", path_, reason);
}

}  // namespace spool::data
