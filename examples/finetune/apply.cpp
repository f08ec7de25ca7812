#include "finetune/apply.hpp"

#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "common/outputs.hpp"
#include "common/predictions.hpp"
#include "finetune/samples.hpp"

namespace finetune {

std::optional<nn::Weights> weights_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  return static_cast<nn::Weights>(std::ranges::find(weights_names, name) - weights_names.begin());
}

void for_each_text(const TextOptions& options,
                   const std::function<void(const std::string&)>& answer) {
  for (const std::string& text : options.texts) answer(text);
  if (!options.texts.empty()) return;
  examples::require_not_standard_output("/dev/stdin");
  data::LineReader reader(std::cin, "standard input");
  while (const auto line = reader.next()) answer(*line);
}

void print_line(const std::string& line) {
  fmt::print("{}\n", line);
  examples::flush_output();
}

void tokenize(const TextOptions& options) {
  const data::Tokenizer tokenizer(options.model);
  for_each_text(options, [&](const std::string& text) {
    print_line(examples::json_line({{"text", text}, {"ids", tokenizer.encode(text).ids}}));
  });
}

void embed(const TextOptions& options) {
  const data::SentenceEncoder encoder(options.model, weights_named(options.weights));
  for_each_text(options, [&](const std::string& text) {
    const auto embedding = encoder.encode({text}).to_vector<float>();
    const bool is_cut = encoder.pieces(text).dropped > 0;
    if (is_cut)
      examples::note(
          fmt::format("a text was cut to the model's {} positions", encoder.max_length()));
    print_line(options.json ? examples::json_line(
                                  {{"text", text}, {"embedding", embedding}, {"truncated", is_cut}})
                            : fmt::to_string(fmt::join(embedding, " ")));
  });
}

void entities(const TextOptions& options) {
  const data::EntityFinder finder(options.model, weights_named(options.weights));
  for_each_text(options, [&](const std::string& text) {
    nlohmann::ordered_json found = nlohmann::ordered_json::array();
    std::string line;
    for (const auto& [start, end, label, probability] : finder.find(text)) {
      const std::string words = text.substr(start, end - start);
      found.push_back({{"start", start},
                       {"end", end},
                       {"label", label},
                       {"probability", probability},
                       {"text", words}});
      line += fmt::format("{}{} ({} {:.1f}%)", line.empty() ? "" : "  ", words, label,
                          100 * probability);
    }
    print_line(options.json ? examples::json_line({{"text", text}, {"entities", found}})
                            : data::printable(line));
  });
}

void predict(const PredictOptions& options) {
  const NoGrad guard;
  const data::Pretrained folder(options.model);
  const auto model = folder.open<nn::BertForSequenceClassification>(weights_named(options.weights));
  TextEncoder encode(folder);
  const examples::PredictionPrinter printer{"text", folder.config.labels, options.top,
                                            options.json};
  for_each_text(options, [&](const std::string& text) {
    if (data::trim(text).empty()) return printer.print_no_guess("", "");
    const Tensor ids = encode(text);
    if (all(slice(ids, 0, 1, -1) == folder.tokenizer.unknown_id()))
      return printer.print_no_guess(text, "the model knows none of these words");
    printer.print(text, model(nn::pack_sequence({ids})), encode.was_last_cut());
  });
  encode.report_cuts();
}

void tag(const TagOptions& options) {
  const NoGrad guard;
  const data::Pretrained folder(options.model);
  const auto model = folder.open<nn::BertForTokenClassification>(weights_named(options.weights));
  const auto tags_of = [&](const examples::Sentence& sentence) {
    std::vector<std::string> tags;
    for (const Window& window : windows_of(sentence, folder)) {
      const Tensor logits = index_select(model(tensor(window.ids)), 0, tensor(window.starts));
      for (const int64_t id : logits.argmax(1).values<int64_t>())
        tags.push_back(folder.config.labels[id]);
    }
    return tags;
  };
  options.files.retag(options.file, tags_of, folder.config.labels);
}

}  // namespace finetune
