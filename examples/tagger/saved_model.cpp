#include "tagger/saved_model.hpp"

namespace tagger {
namespace {

const data::ModelFormat format{"spool-tagger", 1};

}  // namespace

void save(const std::string& path, const Tagger& tagger, const Lexicon& lexicon,
          const Design& design) {
  data::save_model(path, tagger,
                   {{"words", lexicon.words.tokens()},
                    {"letters", lexicon.letters.tokens()},
                    {"labels", lexicon.tags.tokens()},
                    {"encoder", design.encoder},
                    {"crf", design.crf}},
                   format);
}

SavedModel load(const std::string& path) {
  const data::ModelFile file(path, format);
  const Lexicon lexicon{file.vocabulary("words", with_unknown),
                        file.vocabulary("letters", with_unknown), file.vocabulary("labels")};
  const Design design{file.choice("encoder", encoder_names), file.flag("crf")};
  file.require_weight("embed_word.weight", {lexicon.words.size(), 64});
  file.require_weight("head.bias", {lexicon.tags.size()});
  if (design.crf)
    file.require_weight("crf.transitions", {lexicon.tags.size(), lexicon.tags.size()});

  SavedModel model{lexicon, Tagger(lexicon, design)};
  file.load_into(model.tagger);
  return model;
}

}  // namespace tagger
