#pragma once

#include <fstream>
#include <nlohmann/json.hpp>
#include <spool/data.hpp>

#include "support.hpp"

// The tiny Hugging Face folders in tests/reference/.
namespace spool::test {

namespace fs = std::filesystem;

inline fs::path stored(const std::string& name) { return fs::path(SPOOL_REFERENCE_DIR) / name; }

inline nlohmann::json json_in(const fs::path& path) {
  return nlohmann::json::parse(std::ifstream(path));
}

inline std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

/// A copy of a tiny folder to spoil.
struct Copy : TemporaryFolder {
  explicit Copy(const std::string& name = "tiny-bert") { fs::copy(stored(name), path); }

  void replace(const std::string& file, const std::string& old, const std::string& with) const {
    std::string text;
    std::getline(std::ifstream(path / file), text, '\0');
    text.replace(text.find(old), old.size(), with);
    data::write_file(path / file, {text});
  }

  /// A null removes its key.
  void patch(const std::string& file, const std::string& changes) const {
    nlohmann::json json = fs::exists(path / file) ? json_in(path / file) : nlohmann::json::object();
    json.merge_patch(nlohmann::json::parse(changes));
    data::write_file(path / file, {json.dump()});
  }

  void add_weight(const std::string& name) const {
    TensorDict weights = data::load_safetensors(path / "model.safetensors").tensors;
    weights[name] = zeros({8});
    data::save_safetensors(path / "model.safetensors", weights);
  }

  /// Saves a new model with this folder's settings, and returns where.
  fs::path saved() const {
    const data::Pretrained folder(path);
    folder.save(*this / "saved", nn::BertForTokenClassification(folder.config));
    return *this / "saved";
  }

  fs::path path = *this / "model";
};

}  // namespace spool::test
