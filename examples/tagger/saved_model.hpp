#pragma once

#include "tagger/model.hpp"

namespace tagger {

/// All that it takes to tag a sentence. docs/formats.md describes the file.
struct SavedModel {
  Lexicon lexicon;
  Tagger tagger;
};

void save(const std::string& path, const Tagger& tagger, const Lexicon& lexicon,
          const Design& design);
SavedModel load(const std::string& path);

}  // namespace tagger
