#pragma once

#include "lm/model.hpp"

namespace lm {

/// All that it takes to write lines. docs/formats.md describes the file.
struct SavedModel {
  Alphabet alphabet;
  LanguageModel model;
};

void save(const std::string& path, const LanguageModel& model, const Alphabet& alphabet,
          const Design& design);
SavedModel load(const std::string& path);

}  // namespace lm
