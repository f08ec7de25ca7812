#include "common/predictions.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <spool/autograd/error.hpp>
#include <spool/data/text.hpp>

#include "common/outputs.hpp"

namespace examples {

void PredictionPrinter::print_no_guess(const std::string& text, const std::string& reason) const {
  nlohmann::ordered_json object{{noun, text}, {"predictions", nlohmann::ordered_json::array()}};
  if (!text.empty()) object["note"] = reason;
  const std::string line =
      text.empty() ? "" : fmt::format("{:<16}  no guess: {}", spool::data::printable(text), reason);
  fmt::print("{}\n", json ? json_line(object) : line);
  flush_output();
}

void PredictionPrinter::print(const std::string& text, const spool::Tensor& logits,
                              std::optional<bool> truncated) const {
  std::vector<std::pair<std::string, double>> ranked;
  for (const double probability : logits.to(spool::DType::Float64).softmax(-1).values<double>()) {
    spool::require(probability >= 0, "the model is damaged: its weights overflow");
    ranked.emplace_back(labels[ranked.size()], probability);
  }
  std::ranges::sort(ranked, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  ranked.resize(std::min(top, std::ssize(ranked)));

  nlohmann::ordered_json object{{noun, text}, {"predictions", nlohmann::ordered_json::array()}};
  std::string line = fmt::format("{:<16}", spool::data::printable(text));
  for (const auto& [label, probability] : ranked) {
    object["predictions"].push_back({{"label", label}, {"probability", probability}});
    line += fmt::format("  {} {:.1f}%", spool::data::printable(label), 100 * probability);
  }
  if (truncated) object["truncated"] = *truncated;
  fmt::print("{}\n", json ? json_line(object) : line);
  flush_output();
}

}  // namespace examples
