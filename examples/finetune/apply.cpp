#include "finetune/apply.hpp"

#include <iostream>

#include "common/outputs.hpp"
#include "common/predictions.hpp"
#include "finetune/samples.hpp"

namespace finetune {
namespace {

/// These play no part in a tuned model's answers.
bool is_left_from_pretraining(const std::string& weight) {
  return weight.find("pooler.") != std::string::npos || weight.starts_with("cls.") ||
         weight.starts_with("vocab_");
}

template <class Model>
Model tuned(const data::Pretrained& folder, const std::string& path, const char* task) {
  constexpr bool tags = std::same_as<Model, nn::BertForTokenClassification>;
  require(folder.head == (tags ? data::Pretrained::Head::Token : data::Pretrained::Head::Sequence),
          "{} has no head to {} with; train --task {} gives it one", path, task, task);
  require(folder.config.labels.size() > 1, "{} gives one score, and not a choice of labels", path);
  Model model(folder.config);
  const auto [missing, unused] = folder.load(model);
  for (const std::string& name : missing) fail("{} has no {}", path, name);
  for (const std::string& name : unused) {
    require(is_left_from_pretraining(name),
            "{} has the weight {}, which spool cannot use, so its answers would not be the model's",
            path, name);
  }
  return model;
}

}  // namespace

void predict(const PredictOptions& options) {
  const NoGrad guard;
  const data::Pretrained folder(options.model);
  const auto model = tuned<nn::BertForSequenceClassification>(folder, options.model, "classify");
  TextEncoder encode(folder);
  const examples::PredictionPrinter printer{"text", folder.config.labels, options.top,
                                            options.json};
  const auto answer = [&](const std::string& text) {
    if (data::trim(text).empty()) return printer.print_no_guess("", "");
    const Tensor ids = encode(text);
    if (all(slice(ids, 0, 1, -1) == folder.tokenizer.unknown_id()))
      return printer.print_no_guess(text, "the model knows none of these words");
    printer.print(text, model(nn::pack_sequence({ids})), encode.was_last_cut());
  };
  for (const std::string& text : options.texts) answer(text);
  if (options.texts.empty()) {
    examples::require_not_standard_output("/dev/stdin");
    data::LineReader reader(std::cin, "standard input");
    while (const auto line = reader.next()) answer(*line);
  }
  encode.report_cuts();
}

void tag(const TagOptions& options) {
  const NoGrad guard;
  const data::Pretrained folder(options.model);
  const auto model = tuned<nn::BertForTokenClassification>(folder, options.model, "tag");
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
