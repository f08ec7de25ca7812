#include "tagger/train.hpp"

#include "common/progress.hpp"
#include "tagger/saved_model.hpp"

namespace tagger {
namespace {

void fit(Tagger& model, const std::vector<Sample>& samples, const TrainOptions& options) {
  data::DataLoader loader(samples, {.batch_size = options.batch_size, .shuffle = true}, collate);
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.lr});
  optim::CosineAnnealingLR schedule(optimizer, options.epochs * loader.size());

  for (int64_t epoch = 1; epoch <= options.epochs; ++epoch) {
    examples::Progress progress(fmt::format("epoch {}/{}", epoch, options.epochs), loader.size());
    double total = 0;
    int64_t steps = 0;
    for (const auto& [batch, tags] : loader) {
      optimizer.zero_grad();
      const Tensor loss = model.loss(batch, tags);
      loss.backward();
      optim::clip_grad_norm_(parameters, 1.0);
      optimizer.step();
      schedule.step();
      total += loss.item();
      ++steps;
      progress.step(steps, total / static_cast<double>(steps));
    }
    progress.finish(fmt::format("loss {:.4f}", total / static_cast<double>(steps)));
  }
}

nn::ConfusionMatrix evaluate(Tagger& model, const std::vector<Sample>& samples, int64_t classes) {
  model.eval();
  nn::ConfusionMatrix scores(classes);
  for (const auto& [batch, tags] :
       data::DataLoader(samples, {.batch_size = 64, .seed = 0}, collate))
    scores.update(model.predict(batch), tags);
  model.train();
  return scores;
}

}  // namespace

void train(const TrainOptions& options) {
  data::require_writable(options.out);
  set_num_threads(options.threads);
  manual_seed(options.seed);
  const std::vector<Sentence> sentences = read_tagged(options.train);
  const Lexicon lexicon = Lexicon::of(sentences);
  data::Vocabulary tags = lexicon.tags;  // the test file may have more
  const std::vector<Sample> samples = encode_tagged(sentences, lexicon, tags);
  const std::vector<Sample> test = options.test.empty()
                                       ? std::vector<Sample>()
                                       : encode_tagged(read_tagged(options.test), lexicon, tags);
  fmt::print("{} sentences with {} tags to train on, {} to test on\n", samples.size(),
             lexicon.tags.size(), test.size());

  Tagger model(lexicon, options.design);
  fit(model, samples, options);
  save(options.out, model, describe(lexicon, options.design));
  if (!test.empty()) {
    const nn::ConfusionMatrix scores = evaluate(model, test, tags.size());
    fmt::print("test accuracy {:.1f}%  macro-F1 {:.3f}  on {} words\n", 100 * scores.accuracy(),
               scores.macro_f1(), scores.total());
  }
  fmt::print("saved {}\n", options.out);
}

}  // namespace tagger
