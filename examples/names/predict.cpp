#include "names/predict.hpp"

#include <iostream>

#include "common/outputs.hpp"
#include "common/predictions.hpp"
#include "names/saved_model.hpp"

namespace names {

void predict(const PredictOptions& options) {
  const NoGrad guard;
  const SavedModel model = load(options.model);
  const auto answer = [&](const std::string& typed, const std::string& name) {
    const Tensor letters = model.alphabet.encode(data::characters(name));
    examples::print_predictions("name", data::trim(typed),
                                model.classifier(nn::pack_sequence({letters})),
                                model.languages.tokens(), {options.top, options.json});
  };

  for (size_t i = 0; i < options.names.size(); ++i) {
    const std::string name = canonical(options.names[i], fmt::format("name {}", i + 1));
    require(!name.empty(), "name {} is empty", i + 1);
    answer(options.names[i], name);
  }
  if (!options.names.empty()) return;
  examples::require_not_standard_output("/dev/stdin");
  data::LineReader reader(std::cin, "standard input");
  while (const auto line = reader.next()) {
    if (const std::string name = canonical(*line, reader.place()); !name.empty())
      answer(*line, name);
  }
}

}  // namespace names
