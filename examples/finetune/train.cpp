#include "finetune/train.hpp"

#include <fmt/ranges.h>

#include <set>

#include "common/digest.hpp"
#include "common/monitor.hpp"
#include "common/scores.hpp"
#include "finetune/samples.hpp"

namespace finetune {
namespace {

constexpr int64_t no_label = -100;

/// The ids, and one label, or one for each piece.
using Sample = std::pair<Tensor, Tensor>;

struct Corpus {
  std::vector<Sample> train;
  std::vector<Sample> test;
  /// The model's, and then any that only the test file has.
  data::Vocabulary labels;
  nn::BertConfig config;
};

/// Keeps the labels of the folder's head, and so that head, if they cover the training data's.
Corpus corpus_for(const data::Pretrained& folder, data::Pretrained::Head head,
                  const std::set<std::string>& seen) {
  Corpus corpus{.train = {}, .test = {}, .labels = {}, .config = folder.config};
  const std::set<std::string> known(folder.config.labels.begin(), folder.config.labels.end());
  if (folder.head != head || known.size() != folder.config.labels.size() ||
      !std::ranges::includes(known, seen))
    corpus.config.labels.assign(seen.begin(), seen.end());
  const size_t count = corpus.config.labels.size();
  require(count >= 2 && count <= examples::max_tags, "expected 2 to {} labels to train on, got {}",
          examples::max_tags, count);
  corpus.labels.add_all(corpus.config.labels);
  return corpus;
}

Corpus read_texts(const TrainOptions& options, const data::Pretrained& folder) {
  TextEncoder encode(folder);
  const auto read = [&](const std::string& path) {
    std::vector<std::pair<Tensor, std::string>> rows;
    if (path.empty()) return rows;
    options.table.read(path, [&](const examples::LabelledRow& row) {
      rows.emplace_back(encode(row.text), data::normalize(row.label));
    });
    require(!rows.empty(), "{} has no rows", path);
    return rows;
  };
  const auto train = read(options.train);
  std::set<std::string> seen;
  for (const auto& [ids, label] : train) seen.insert(label);
  Corpus corpus = corpus_for(folder, data::Pretrained::Head::Sequence, seen);
  for (const auto& [ids, label] : train)
    corpus.train.emplace_back(ids, tensor({corpus.labels.id(label)}));
  for (const auto& [ids, label] : read(options.test))
    corpus.test.emplace_back(ids, tensor({corpus.labels.add(label)}));
  require(corpus.labels.size() <= 2 * int64_t{examples::max_tags}, "{} has too many labels",
          options.test);
  encode.report_cuts();
  return corpus;
}

Corpus read_sentences(const TrainOptions& options, const data::Pretrained& folder) {
  const std::vector<examples::Sentence> train = options.files.read(options.train);
  std::set<std::string> seen;
  for (const examples::Sentence& sentence : train) {
    for (const data::TaggedWord& word : sentence) seen.insert(word.tag);
  }
  Corpus corpus = corpus_for(folder, data::Pretrained::Head::Token, seen);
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
  if (!options.test.empty()) encode(options.files.read(options.test), corpus.test);
  return corpus;
}

/// A few elements of each weight tell one pretrained model from another.
std::string digest_of(const nn::BertModel& model) {
  examples::Digest digest;
  for (const auto& [name, weight] : model.state_dict())
    digest.add(fmt::format("{}", fmt::join(slice(flatten(weight), 0, -8).to_vector<float>(), " ")));
  return digest.text();
}

std::string digest_of(const Corpus& corpus) {
  examples::Digest digest;
  for (const std::string& label : corpus.labels.tokens()) digest.add(label);
  for (const std::vector<Sample>* samples : {&corpus.train, &corpus.test}) {
    for (const auto& [ids, labels] : *samples)
      digest.add(fmt::format("{}", fmt::join(cat({ids, labels}).to_vector<int64_t>(), " ")));
    digest.add("");
  }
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
Scores evaluate(Model& model, const Corpus& corpus, bool with_spans) {
  const NoGrad guard;
  model.eval();
  Scores scores{nn::ConfusionMatrix(corpus.labels.size())};
  for (const auto& [ids, labels] :
       data::DataLoader(corpus.test, {.batch_size = 32}, data::PackCollate{})) {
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

std::vector<std::string> inputs_of(const TrainOptions& options) {
  std::vector<std::string> inputs{options.train, options.test};
  for (const std::string& name : folder_files()) inputs.push_back(options.model + "/" + name);
  return inputs;
}

template <class Model>
void tune(const TrainOptions& options, const data::Pretrained& folder, const Corpus& corpus) {
  const examples::TrainingOptions& run = options.run;
  run.apply(inputs_of(options));
  Model model(corpus.config);
  const auto [fresh, unused] = folder.load(model);
  model.train();
  if (!fresh.empty()) fmt::print("new: {}\n", fmt::join(fresh, ", "));
  if (!unused.empty()) fmt::print("unused: {}\n", fmt::join(unused, ", "));
  fmt::print("{} samples with {} labels to train on, {} to test on\n", corpus.train.size(),
             corpus.config.labels.size(), corpus.test.size());

  data::DataLoader loader(corpus.train, {.batch_size = run.batch_size, .shuffle = true},
                          data::PackCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = run.base_rate()});
  const auto steps = static_cast<double>(run.epochs * loader.size());
  optim::LambdaLR schedule(optimizer, [steps](int64_t step) {  // up for a tenth, and then down
    const double done = (static_cast<double>(step) + 0.5) / steps;
    return std::max(0.0, std::min(done / 0.1, (1 - done) / 0.9));
  });
  examples::Monitor monitor(
      run,
      {{"program", "spool-finetune"},
       {"--task", options.task},
       {"the pretrained model's digest", digest_of(model.bert)},
       {"the data's digest", digest_of(corpus)}},
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size());

  const bool with_spans = options.task == "tag" && data::are_span_tags(corpus.labels.tokens());
  std::optional<Scores> scores;
  while (monitor.begin_epoch()) {
    for (const auto& [ids, labels] : loader) {
      optimizer.zero_grad();
      const Tensor loss = nn::cross_entropy(logits_of(model, ids), labels);
      loss.backward();
      optim::clip_grad_norm_(parameters, 1.0);
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch(scores.emplace(evaluate(model, corpus, with_spans)).labels);
  }

  folder.save(run.out, model);
  const Scores last = scores ? *scores : evaluate(model, corpus, with_spans);
  monitor.write_report("Fine-tuned BERT", last.labels, corpus.labels.tokens());
  if (!corpus.test.empty()) {
    examples::print_test_scores(last.labels, options.task == "tag" ? "words" : "texts");
    if (with_spans) examples::print_test_scores(last.spans);
  }
  fmt::print("saved {}\n", run.out);
}

}  // namespace

std::vector<std::string> folder_files() {
  std::vector<std::string> names{"model.safetensors"};
  for (const char* name : data::Pretrained::settings_files) names.emplace_back(name);
  return names;
}

void train(const TrainOptions& options) {
  require(!options.task.empty(), "--task is required: classify or tag");
  require(!options.run.out.empty(), "--out is required: the folder to write");
  const data::Pretrained folder(options.model);
  if (options.task == "tag")
    return tune<nn::BertForTokenClassification>(options, folder, read_sentences(options, folder));
  tune<nn::BertForSequenceClassification>(options, folder, read_texts(options, folder));
}

}  // namespace finetune
