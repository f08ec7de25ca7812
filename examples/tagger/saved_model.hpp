#pragma once

#include "tagger/model.hpp"

namespace tagger {

/// All that it takes to tag a sentence. docs/formats.md describes the file.
struct SavedModel {
  Lexicon lexicon;
  Tagger tagger;
};

/// The metadata that describes a model.
data::Metadata describe(const Lexicon& lexicon, const Design& design);
void save(const std::string& path, const Tagger& tagger, const data::Metadata& description);
SavedModel load(const std::string& path);

}  // namespace tagger
