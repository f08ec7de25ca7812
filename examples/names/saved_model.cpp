#include "names/saved_model.hpp"

namespace names {
namespace {

const data::ModelFormat format{"spool-names", 2};  // 1 has no max-pooling

}  // namespace

void save(const std::string& path, const Classifier& classifier, const Design& design,
          const Split& split) {
  data::save_model(path, classifier,
                   {{"vocabulary", split.alphabet.tokens()},
                    {"labels", split.languages.tokens()},
                    {"cell", design.cell},
                    {"embedding_size", design.embedding},
                    {"hidden_size", design.hidden},
                    {"layers", design.layers},
                    {"bidirectional", design.bidirectional},
                    {"max_pool", design.max_pool}},
                   format);
}

SavedModel load(const std::string& path) {
  const data::ModelFile file(path, format);
  const data::Vocabulary alphabet = file.vocabulary("vocabulary", alphabet_options);
  const data::Vocabulary languages = file.vocabulary("labels");
  const Design design{.cell = file.choice("cell", cell_names),
                      .embedding = file.number("embedding_size", 1, max_size),
                      .hidden = file.number("hidden_size", 1, max_size),
                      .layers = file.number("layers", 1, max_layers),
                      .bidirectional = file.flag("bidirectional"),
                      .max_pool = file.version() >= 2 && file.flag("max_pool")};
  file.require_weight("embed.weight", {alphabet.size(), design.embedding});
  file.require_weight("head.weight", {languages.size(), design.summary_size()});

  SavedModel model{alphabet, languages, Classifier(alphabet.size(), languages.size(), design)};
  file.load_into(model.classifier);
  return model;
}

}  // namespace names
