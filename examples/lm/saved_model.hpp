#pragma once

#include "lm/model.hpp"

namespace lm {

/// All that it takes to write lines. docs/formats.md describes the file.
struct SavedModel {
  data::Vocabulary alphabet;
  LanguageModel model;
};

void save(const std::string& path, const LanguageModel& model, const data::Vocabulary& alphabet,
          const Design& design);
SavedModel load(const std::string& path);

}  // namespace lm
