#include "names/predict.hpp"

#include <algorithm>
#include <iostream>

#include "common/outputs.hpp"
#include "common/predictions.hpp"
#include "names/saved_model.hpp"

namespace names {
namespace {

/// Spaces and punctuation say nothing of a language, unless the name has nothing else.
bool knows_any_letter(const data::Vocabulary& alphabet, const std::string& name) {
  const auto is_mark = [](const std::string& c) {
    return c.size() == 1 && std::isalnum(c[0]) == 0;
  };
  std::vector<std::string> letters = data::characters(name);
  if (!std::ranges::all_of(letters, is_mark)) std::erase_if(letters, is_mark);
  return std::ranges::any_of(letters, [&](const std::string& c) { return alphabet.contains(c); });
}

}  // namespace

void predict(const PredictOptions& options) {
  const NoGrad guard;
  const SavedModel model = load(options.model);
  const examples::PredictionPrinter printer{"name", model.languages.tokens(), options.top,
                                            options.json};
  const auto answer = [&](const std::string& typed, const std::string& name) {
    if (!knows_any_letter(model.alphabet, name))
      return printer.print_no_guess(data::trim(typed), "the model knows none of these letters");
    const Tensor letters = model.alphabet.encode(data::characters(name));
    printer.print(data::trim(typed), model.classifier(nn::pack_sequence({letters})));
  };

  for (size_t i = 0; i < options.names.size(); ++i) {
    const std::string name = canonical(options.names[i], fmt::format("name {}", i + 1));
    require(!name.empty(), "name {} is empty", i + 1);
    answer(options.names[i], name);
  }
  if (!options.names.empty()) return;
  examples::require_not_standard_output("/dev/stdin");
  data::LineReader reader(std::cin, "standard input");
  while (const auto line = reader.next()) answer(*line, canonical(*line, reader.place()));
}

}  // namespace names
