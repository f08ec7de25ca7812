#include "tagger/train.hpp"

#include "common/digest.hpp"
#include "common/monitor.hpp"
#include "common/scores.hpp"
#include "tagger/saved_model.hpp"

namespace tagger {
namespace {

std::string digest_of(const std::vector<Sentence>& sentences) {
  examples::Digest digest;
  for (const Sentence& sentence : sentences) {
    for (const data::TaggedWord& word : sentence) digest.add(word.form + "\t" + word.tag);
    digest.add("");
  }
  return digest.text();
}

nn::ConfusionMatrix evaluate(Tagger& model, const std::vector<Sample>& samples, int64_t classes,
                             int64_t batch_size) {
  model.eval();
  nn::ConfusionMatrix scores(classes);
  for (const auto& [batch, tags] : data::DataLoader(samples, {.batch_size = batch_size}, collate))
    scores.update(model.predict(batch), tags);
  model.train();
  return scores;
}

data::SpanScores score_spans(Tagger& model, const std::vector<Sample>& samples,
                             const data::Vocabulary& tags, int64_t batch_size) {
  model.eval();
  data::SpanScores scores;
  for (const auto& [batch, truth] :
       data::DataLoader(samples, {.batch_size = batch_size}, collate)) {
    const std::vector<Tensor> predictions = nn::unpack_sequence(model.predict(batch));
    const std::vector<Tensor> targets = nn::unpack_sequence(truth);
    for (size_t i = 0; i < targets.size(); ++i)
      scores.update(tags.decode(predictions[i]), tags.decode(targets[i]));
  }
  model.train();
  return scores;
}

}  // namespace

void train(TrainOptions& options) {
  options.run.apply({options.train, options.test});
  const auto [sentences, held_out] =
      options.files.read(options.train, options.test, options.labels);
  Lexicon lexicon = Lexicon::of(sentences);
  if (std::vector<std::string> seen = lexicon.tags.tokens(); options.run.orders_numbers) {
    examples::order_numbers(seen);
    lexicon.tags = {};
    lexicon.tags.add_all(seen);
  }
  data::Vocabulary tags = lexicon.tags;  // the test file may have more
  const std::vector<Sample> samples = encode_tagged(sentences, lexicon, tags);
  const std::vector<Sample> test = encode_tagged(held_out, lexicon, tags);
  fmt::print("{} sentences with {} tags to train on, {} to test on\n", samples.size(),
             lexicon.tags.size(), test.size());

  Tagger model(lexicon, options.design);
  data::DataLoader loader(samples, {.batch_size = options.run.batch_size, .shuffle = true},
                          collate);
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.run.base_rate()});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  const data::Metadata settings{{"program", "spool-tagger"},
                                {"the training data's digest", digest_of(sentences)},
                                {"the test data's digest", digest_of(held_out)},
                                {"--encoder", options.design.encoder},
                                {"--crf", fmt::format("{}", options.design.crf)}};
  examples::Monitor monitor(
      options.run, settings,
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size());

  while (monitor.begin_epoch()) {
    for (const auto& [batch, truth] : loader) {
      optimizer.zero_grad();
      const Tensor loss = model.loss(batch, truth);
      loss.backward();
      examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch(evaluate(model, test, tags.size(), options.run.batch_size));
  }

  save(options.run.out, model, lexicon, options.design);
  const nn::ConfusionMatrix scores = evaluate(model, test, tags.size(), options.run.batch_size);
  const bool spans = data::are_span_tags(tags.tokens());
  monitor.write_report(spans ? "Span tagger" : "Part-of-speech tagger", scores, tags.tokens());
  if (!test.empty()) {
    examples::print_test_scores(scores, "words");
    if (spans) examples::print_test_scores(score_spans(model, test, tags, options.run.batch_size));
  }
  fmt::print("saved {}\n", data::printable(options.run.out));
}

}  // namespace tagger
