#include "finetune/train.hpp"

#include <fmt/ranges.h>

#include <set>

#include "common/digest.hpp"
#include "common/monitor.hpp"
#include "common/scores.hpp"
#include "finetune/complete.hpp"
#include "finetune/head.hpp"
#include "finetune/samples.hpp"

namespace finetune {
namespace {

struct Corpus {
  std::vector<Sample> train;
  std::vector<Sample> test;
  /// The model's, and then any that only the test file has.
  data::Vocabulary labels;
  nn::BertConfig config;
};

/// Keeps the labels of the folder's head, and so that head, if they cover the training data's.
Corpus corpus_for(const data::Pretrained& folder, data::Pretrained::Head head,
                  const std::set<std::string>& seen, bool orders_numbers) {
  Corpus corpus{.train = {}, .test = {}, .labels = {}, .config = folder.config};
  const std::set<std::string> known(folder.config.labels.begin(), folder.config.labels.end());
  if (folder.head != head || known.size() != folder.config.labels.size() ||
      !std::ranges::includes(known, seen)) {
    corpus.config.labels.assign(seen.begin(), seen.end());
    if (orders_numbers) examples::order_numbers(corpus.config.labels);
  }
  corpus.labels.add_all(corpus.config.labels);
  return corpus;
}

Corpus read_texts(const TrainOptions& options, const data::Pretrained& folder) {
  TextEncoder encode(folder);
  examples::LabelCheck check(options.table.nouns(), options.labels);
  using Rows = std::vector<std::pair<Tensor, std::string>>;
  const auto read = [&](const std::string& path, bool to_train) {
    Rows all;
    examples::reading(path, [&] {
      Rows rows;  // gone before an error needs memory
      options.table.read(path, [&](const examples::LabelledRow& row) {
        to_train ? check.add_training(row.text, row.label, row.place)
                 : check.add_test(row.label, row.place);
        rows.emplace_back(encode(row.text), row.label);
      });
      all = std::move(rows);
    });
    require(!all.empty(), "{} has no rows", path);
    return all;
  };
  const Rows train = read(options.train, true);
  const Rows test = options.test.empty() ? Rows() : read(options.test, false);
  check.finish(options.train, options.test);

  std::set<std::string> seen;
  for (const auto& [ids, label] : train) seen.insert(check.class_of(label));
  Corpus corpus =
      corpus_for(folder, data::Pretrained::Head::Sequence, seen, options.run.orders_numbers);
  for (const auto& [rows, samples] : {std::pair(&train, &corpus.train), {&test, &corpus.test}}) {
    for (const auto& [ids, label] : *rows)
      samples->emplace_back(ids, tensor({corpus.labels.add(check.class_of(label))}));
  }
  encode.report_cuts();
  return corpus;
}

Corpus read_sentences(const TrainOptions& options, const data::Pretrained& folder) {
  const auto [train, test] = options.files.read(options.train, options.test, options.labels);
  std::set<std::string> seen;
  for (const examples::Sentence& sentence : train) {
    for (const data::TaggedWord& word : sentence) seen.insert(word.tag);
  }
  Corpus corpus =
      corpus_for(folder, data::Pretrained::Head::Token, seen, options.run.orders_numbers);
  const auto encode = [&](const std::vector<examples::Sentence>& sentences,
                          std::vector<Sample>& samples) {
    for (const examples::Sentence& sentence : sentences) {
      for (auto word = sentence.begin(); const Window& window : windows_of(sentence, folder)) {
        std::vector<int64_t> tags(window.ids.size(), no_label);
        for (const int64_t start : window.starts) tags[start] = corpus.labels.add(word++->tag);
        samples.emplace_back(tensor(window.ids), tensor(tags));
      }
    }
  };
  encode(train, corpus.train);
  encode(test, corpus.test);
  return corpus;
}

/// A few elements of each weight tell one pretrained model from another.
std::string model_digest(const nn::BertModel& model) {
  examples::Digest digest;
  for (const auto& [name, weight] : model.state_dict())
    digest.add(fmt::format("{}", fmt::join(slice(flatten(weight), 0, -8).to_vector<float>(), " ")));
  return digest.text();
}

/// A row of logits for each label, as a batch.
nn::PackedSequence logits_of(const nn::BertForTokenClassification& model,
                             const nn::PackedSequence& ids) {
  return model(ids);
}
nn::PackedSequence logits_of(const nn::BertForSequenceClassification& model,
                             const nn::PackedSequence& ids) {
  return {model(ids), std::vector<int64_t>(ids.size(), 1)};
}

struct Scores {
  nn::ConfusionMatrix labels;
  data::SpanScores spans{};
};

template <class Model>
Scores evaluate(Model& model, const Corpus& corpus, bool with_spans, int64_t batch_size) {
  const NoGrad guard;
  model.eval();
  Scores scores{nn::ConfusionMatrix(corpus.labels.size())};
  for (const auto& [ids, labels] :
       data::DataLoader(corpus.test, {.batch_size = batch_size}, data::PackCollate{})) {
    const nn::PackedSequence chosen = labels.with_data(logits_of(model, ids).data().argmax(1));
    scores.labels.update(chosen, labels);
    const std::vector<Tensor> predictions = nn::unpack_sequence(chosen);
    const std::vector<Tensor> targets = nn::unpack_sequence(labels);
    for (size_t i = 0; with_spans && i < targets.size(); ++i) {
      const Tensor words = flatten(nonzero(targets[i] != no_label));
      scores.spans.update(corpus.labels.decode(index_select(predictions[i], 0, words)),
                          corpus.labels.decode(index_select(targets[i], 0, words)));
    }
  }
  model.train();
  return scores;
}

/// MiniLM tags best near 2e-4, and BERT-base, with 8 times its weights, near an eighth of that. A
/// classifier, whose head starts out fitted, needs half.
double rate_for(const nn::BertConfig& config) {
  const double width = static_cast<double>(config.hidden_size) / 384;
  const double depth = static_cast<double>(config.num_hidden_layers) / 6;
  return std::clamp(2e-4 / (width * width * depth), 1e-5, 2e-4);
}

template <class Model>
void tune(const TrainOptions& options, const data::Pretrained& folder, const Corpus& corpus) {
  const examples::TrainingOptions& run = options.run;
  Model model(corpus.config);
  const auto [fresh, unused] = folder.load(model);
  if constexpr (std::same_as<Model, nn::BertForSequenceClassification>) {
    if (!fresh.empty() && !run.resumes) fit_head(model, corpus.train);
  }
  model.train();
  if (!fresh.empty()) fmt::print("new: {}\n", fmt::join(fresh, ", "));
  if (!unused.empty())
    fmt::print("unused: {}\n", data::printable(fmt::to_string(fmt::join(unused, ", "))));
  fmt::print("{} samples with {} labels to train on, {} to test on\n", corpus.train.size(),
             corpus.config.labels.size(), corpus.test.size());

  data::DataLoader loader(corpus.train, {.batch_size = run.batch_size, .shuffle = true},
                          data::PackCollate{});
  Descent descent(model.parameters(), run, loader.size());
  examples::Monitor monitor(
      run,
      {{"program", "spool-finetune"},
       {"--task", options.task},
       {"the pretrained model's digest", model_digest(model.bert)},
       {"the data's digest", digest_of(corpus.labels.tokens(), corpus.train, corpus.test)}},
      {{"model", model},
       {"optimizer", descent.optimizer},
       {"schedule", descent.schedule},
       {"loader", loader}},
      loader.size());

  const bool with_spans = options.task == "tag" && data::are_span_tags(corpus.labels.tokens());
  std::optional<Scores> scores;
  while (monitor.begin_epoch()) {
    for (const auto& [ids, labels] : loader)
      monitor.end_step(descent.step(nn::cross_entropy(logits_of(model, ids), labels)));
    monitor.end_epoch(scores.emplace(evaluate(model, corpus, with_spans, run.batch_size)).labels);
  }

  examples::require_finite(model);
  folder.save(run.out, model);
  const Scores last = scores ? *scores : evaluate(model, corpus, with_spans, run.batch_size);
  monitor.write_report("Fine-tuned BERT", last.labels, corpus.labels.tokens());
  if (!corpus.test.empty()) {
    examples::print_test_scores(last.labels, options.task == "tag" ? "words" : "texts");
    if (with_spans) examples::print_test_scores(last.spans);
  }
  fmt::print("saved {}\n", data::printable(run.out));
}

}  // namespace

void train(TrainOptions& options) {
  require(!options.task.empty(), "--task is required: classify, tag or complete");
  require(!options.run.out.empty(), "--out is required: the folder to write");
  if (options.task == "complete") return tune_to_complete(options);
  require(options.lora == 0 && options.weights.empty(),
          "--lora and --weights are only for --task complete");
  const data::Pretrained folder(options.model);
  begin_run(options, {.batch_size = 32,
                      .lr = rate_for(folder.config) / (options.task == "classify" ? 2 : 1)});
  if (options.task == "tag")
    return tune<nn::BertForTokenClassification>(options, folder, read_sentences(options, folder));
  tune<nn::BertForSequenceClassification>(options, folder, read_texts(options, folder));
}

}  // namespace finetune
