#pragma once

#include "names/corpus.hpp"
#include "names/model.hpp"

namespace names {

inline const std::vector<std::string> cell_names{"lstm", "gru", "rnn"};
inline constexpr int64_t max_size = 4096;
inline constexpr int64_t max_layers = 16;

/// All that it takes to classify a name. docs/formats.md describes the file.
struct SavedModel {
  data::Vocabulary alphabet;
  data::Vocabulary languages;
  Classifier classifier;
};

void save(const std::string& path, const Classifier& classifier, const Design& design,
          const Split& split);
SavedModel load(const std::string& path);

}  // namespace names
