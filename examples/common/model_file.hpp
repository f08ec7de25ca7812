#pragma once

#include <spool/data.hpp>
#include <string>

namespace examples {

/// What a program's model files are called in their metadata, and their newest version.
struct ModelFormat {
  std::string name;
  int64_t version;
};

/// Throws if training has left a weight that is not finite.
void require_finite(const spool::nn::Module& model);

/// Saves the weights, with the format's name and version added to `settings`.
void save_model(const std::string& path, const ModelFormat& format, const spool::nn::Module& model,
                spool::data::Metadata settings);

/// A vocabulary as every model file has it: a plain array, whose reader knows the unknown token.
std::string tokens_json(const spool::data::Vocabulary& vocabulary);

/// A model file being read. Every error names the file.
class ModelFile {
 public:
  /// Throws unless the file is of this format, in a version that this program reads.
  ModelFile(std::string path, const ModelFormat& format);

  int64_t version() const { return number("format_version", 1, INT64_MAX); }
  std::string choice(const std::string& key, const std::vector<std::string>& choices) const;
  int64_t number(const std::string& key, int64_t low, int64_t high) const;
  bool flag(const std::string& key) const { return choice(key, {"true", "false"}) == "true"; }
  spool::data::Vocabulary vocabulary(const std::string& key,
                                     const spool::data::VocabularyOptions& options = {}) const;

  /// Throws unless that weight has this shape. Check sizes this way before building a model from
  /// them, so that damaged metadata cannot ask for more memory than the file has.
  void require_weight(const std::string& name, const spool::Dims& shape) const;
  void load_into(spool::nn::Module& model) const;

 private:
  const std::string& text(const std::string& key) const;
  [[noreturn]] void damaged(const std::string& reason) const;

  std::string path_;
  spool::data::Safetensors file_;
};

}  // namespace examples
