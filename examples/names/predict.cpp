#include "names/predict.hpp"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "common/outputs.hpp"
#include "names/saved_model.hpp"

namespace names {
namespace {

struct Prediction {
  std::string label;
  double probability;
};

std::vector<Prediction> rank_languages(const SavedModel& model, const std::string& name,
                                       int64_t top) {
  const NoGrad guard;
  const Tensor logits =
      model.classifier(nn::pack_sequence({model.alphabet.encode(data::characters(name))}));
  std::vector<Prediction> ranked;
  for (const double probability : softmax(logits.to(DType::Float64), 1).values<double>()) {
    require(probability >= 0, "the model is damaged: its weights overflow");
    ranked.push_back({model.languages.token(std::ssize(ranked)), probability});
  }
  std::sort(ranked.begin(), ranked.end(), [](const Prediction& a, const Prediction& b) {
    return std::tie(b.probability, a.label) < std::tie(a.probability, b.label);
  });
  ranked.resize(std::min(top, std::ssize(ranked)));
  return ranked;
}

std::string as_json(const std::string& name, const std::vector<Prediction>& ranked) {
  nlohmann::ordered_json line{{"name", name}, {"predictions", nlohmann::ordered_json::array()}};
  for (const auto& [label, probability] : ranked)
    line["predictions"].push_back({{"label", label}, {"probability", probability}});
  return line.dump();
}

std::string as_text(const std::string& name, const std::vector<Prediction>& ranked) {
  std::string line = fmt::format("{:<16}", name);
  for (const auto& [label, probability] : ranked)
    line += fmt::format("  {} {:.1f}%", label, 100 * probability);
  return line;
}

}  // namespace

void predict(const PredictOptions& options) {
  const SavedModel model = load(options.model);
  const auto answer = [&](const std::string& typed, const std::string& name) {
    const auto ranked = rank_languages(model, name, options.top);
    fmt::print("{}\n", (options.json ? as_json : as_text)(data::trim(typed), ranked));
    examples::flush_output();  // another program may wait for this line before it sends the next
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
