#include "names/saved_model.hpp"

#include "common/model_file.hpp"

namespace names {
namespace {

const examples::ModelFormat format{"spool-names", 1};

}  // namespace

void save(const std::string& path, const Classifier& classifier, const Sizes& sizes,
          const Split& split) {
  examples::save_model(path, format, classifier,
                       {{"vocabulary", split.alphabet.to_json()},
                        {"labels", split.languages.to_json()},
                        {"cell", sizes.cell},
                        {"embedding_size", std::to_string(sizes.embedding)},
                        {"hidden_size", std::to_string(sizes.hidden)},
                        {"layers", std::to_string(sizes.layers)},
                        {"bidirectional", sizes.bidirectional ? "true" : "false"}});
}

SavedModel load(const std::string& path) {
  const examples::ModelFile file(path, format);
  const data::Vocabulary alphabet = file.vocabulary("vocabulary", alphabet_options);
  const data::Vocabulary languages = file.vocabulary("labels");
  const Sizes sizes{.cell = file.choice("cell", cell_names),
                    .embedding = file.number("embedding_size", 1, max_size),
                    .hidden = file.number("hidden_size", 1, max_size),
                    .layers = file.number("layers", 1, max_layers),
                    .bidirectional = file.flag("bidirectional")};
  file.require_weight("embed.weight", {alphabet.size(), sizes.embedding});
  file.require_weight("head.weight",
                      {languages.size(), sizes.hidden * (sizes.bidirectional ? 2 : 1)});

  SavedModel model{alphabet, languages, Classifier(alphabet.size(), languages.size(), sizes)};
  file.load_into(model.classifier);
  return model;
}

}  // namespace names
