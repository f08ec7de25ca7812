#pragma once

#include "spool/data/pretrained.hpp"

namespace spool::data {

/// One vector for each text, as sentence-transformers gives it. Threads may share it.
class SentenceEncoder {
 public:
  /// Reads the folder's pooling, normalisation, prompt and length limit. A folder with no
  /// modules.json gets the mean of its tokens.
  explicit SentenceEncoder(const std::filesystem::path& folder,
                           std::optional<nn::Weights> weights = {});

  /// `[texts, features]`, with no history. Only a text's first `max_length()` pieces count.
  Tensor encode(const std::vector<std::string>& texts) const;
  /// The pieces that the model reads of a text.
  Encoding pieces(std::string_view text) const;
  int64_t max_length() const { return recipe_.max_length; }

 private:
  struct Recipe {
    explicit Recipe(const std::filesystem::path& folder);

    std::filesystem::path model;
    std::vector<std::string> pooling{"mean"};
    bool normalizes = false;
    bool lowercases = false;
    std::string prompt;
    int64_t max_length = INT64_MAX;
  };

  Tensor pooled(const nn::PackedSequence& tokens) const;

  Recipe recipe_;
  Pretrained folder_;
  nn::BertModel model_;
};

}  // namespace spool::data
