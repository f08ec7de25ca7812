#pragma once

#include "spool/data/safetensors.hpp"
#include "spool/data/vocabulary.hpp"
#include "spool/nn/module.hpp"

/// @file
/// A model in one file: its weights, and the settings and vocabularies that it is built from.

namespace spool::data {

/// What your files call themselves. Raise the version when an older program could not read them.
struct ModelFormat {
  std::string name = "spool-model";
  int64_t version = 1;
};

/// A number, a flag, a text or a vocabulary, as the text that is stored.
struct ModelSetting {
  template <Number T>
  ModelSetting(T value) : text(fmt::format("{}", value)) {}
  ModelSetting(std::string value) : text(std::move(value)) {}
  ModelSetting(const char* value) : text(value) {}
  ModelSetting(const Vocabulary& vocabulary) : text(vocabulary.to_json()) {}
  /// Labels, or a vocabulary with no unknown token. They must differ.
  ModelSetting(const std::vector<std::string>& tokens);

  std::string text;
};

/// `save_model(path, model, {{"hidden", 128}, {"words", words}})`. A weight of NaN or +inf is
/// refused.
void save_model(const std::filesystem::path& path, const nn::Module& model,
                const std::map<std::string, ModelSetting>& settings = {},
                const ModelFormat& format = {});

/// What `save_model` wrote. Every error names the file.
class ModelFile {
 public:
  /// Throws unless the file is of this format, in this version or an older one.
  explicit ModelFile(const std::filesystem::path& path, const ModelFormat& format = {});

  int64_t version() const { return number("format_version", 1); }
  bool has(const std::string& key) const { return file_.metadata.contains(key); }
  std::string text(const std::string& key) const;
  std::string choice(const std::string& key, const std::vector<std::string>& choices) const;
  int64_t number(const std::string& key, int64_t low = INT64_MIN, int64_t high = INT64_MAX) const;
  double real(const std::string& key) const;
  bool flag(const std::string& key) const { return choice(key, {"true", "false"}) == "true"; }
  Vocabulary vocabulary(const std::string& key, const VocabularyOptions& options = {}) const;

  /// Throws unless that weight has this shape. Check sizes this way before building a model from
  /// them, so that damaged settings cannot ask for more memory than the file has.
  void require_weight(const std::string& name, const Dims& shape) const;
  /// Fills in every weight, and calls `eval()`.
  void load_into(nn::Module& model) const;

 private:
  [[noreturn]] void damaged(const std::string& reason) const;

  std::string path_;
  Safetensors file_;
};

/// The saved model, in `eval()` mode. It is built by its constructor from a ModelFile, or if it has
/// none, by its default one.
template <std::derived_from<nn::Module> Model>
Model load_model(const std::filesystem::path& path, const ModelFormat& format = {}) {
  const ModelFile file(path, format);
  Model model = [&] {
    if constexpr (std::constructible_from<Model, const ModelFile&>) {
      return Model(file);
    } else {
      static_assert(std::default_initializable<Model>,
                    "give the model a constructor that takes a const data::ModelFile&");
      return Model();
    }
  }();
  file.load_into(model);
  return model;
}

}  // namespace spool::data
