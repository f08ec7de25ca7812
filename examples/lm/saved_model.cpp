#include "lm/saved_model.hpp"

#include "common/model_file.hpp"

namespace lm {
namespace {

const examples::ModelFormat format{"spool-lm", 1};

}  // namespace

void save(const std::string& path, const LanguageModel& model, const data::Vocabulary& alphabet,
          const Design& design) {
  examples::save_model(path, format, model,
                       {{"vocabulary", examples::tokens_json(alphabet)},
                        {"mixer", design.mixer},
                        {"width", std::to_string(design.width)},
                        {"layers", std::to_string(design.layers)}});
}

SavedModel load(const std::string& path) {
  const examples::ModelFile file(path, format);
  const data::Vocabulary alphabet = file.vocabulary("vocabulary");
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
