#include "common/predictions.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <spool/autograd/error.hpp>

#include "common/outputs.hpp"

namespace examples {

void print_predictions(const char* noun, const std::string& text, const spool::Tensor& logits,
                       const std::vector<std::string>& labels, PredictionStyle style) {
  std::vector<std::pair<std::string, double>> ranked;
  for (const double probability : logits.to(spool::DType::Float64).softmax(-1).values<double>()) {
    spool::require(probability >= 0, "the model is damaged: its weights overflow");
    ranked.emplace_back(labels[ranked.size()], probability);
  }
  std::ranges::sort(ranked, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  ranked.resize(std::min(style.top, std::ssize(ranked)));

  nlohmann::ordered_json json{{noun, text}, {"predictions", nlohmann::ordered_json::array()}};
  std::string line = fmt::format("{:<16}", text);
  for (const auto& [label, probability] : ranked) {
    json["predictions"].push_back({{"label", label}, {"probability", probability}});
    line += fmt::format("  {} {:.1f}%", label, 100 * probability);
  }
  fmt::print("{}\n", style.json ? json.dump() : line);
  flush_output();
}

}  // namespace examples
