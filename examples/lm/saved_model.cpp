#include "lm/saved_model.hpp"

namespace lm {
namespace {

const data::ModelFormat format{"spool-lm", 2};  // 1 has no pieces

}  // namespace

void save(const std::string& path, const LanguageModel& model, const Alphabet& alphabet,
          const Design& design) {
  using Setting = std::pair<std::string, data::ModelSetting>;
  data::save_model(path, model,
                   {alphabet.pieces ? Setting("tokenizer", alphabet.pieces->to_json())
                                    : Setting("vocabulary", alphabet.characters.tokens()),
                    {"mixer", design.mixer},
                    {"width", design.width},
                    {"layers", design.layers}},
                   format);
}

SavedModel load(const std::string& path) {
  const data::ModelFile file(path, format);
  const Alphabet alphabet =
      file.has("tokenizer") ? Alphabet{.pieces = data::Tokenizer::from_json(file.text("tokenizer"))}
                            : Alphabet{file.vocabulary("vocabulary")};
  const Design design{file.choice("mixer", mixer_names), file.number("width", 1, max_width),
                      file.number("layers", 1, max_layers)};
  file.require_weight("embed.weight", {alphabet.size(), design.width});
  for (int64_t layer = 0; layer < design.layers; ++layer)
    file.require_weight(fmt::format("blocks.{}.up.weight", layer),
                        {2 * design.width, design.width});

  SavedModel saved{alphabet, LanguageModel(alphabet.size(), design)};
  file.load_into(saved.model);
  return saved;
}

}  // namespace lm
