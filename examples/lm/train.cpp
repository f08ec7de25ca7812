#include "lm/train.hpp"

#include <cmath>

#include "common/monitor.hpp"
#include "lm/saved_model.hpp"

namespace lm {
namespace {

/// Over every character and each line's end. It is NaN if there are no lines.
double perplexity(LanguageModel& model, const std::vector<Sample>& lines, int64_t batch_size) {
  const NoGrad guard;
  model.eval();
  double total = 0;
  double count = 0;
  for (const auto& [given, wanted] :
       data::DataLoader(lines, {.batch_size = batch_size}, data::PackCollate{})) {
    total += nn::cross_entropy(model(given), wanted, {.reduction = nn::Reduction::Sum}).item();
    count += static_cast<double>(wanted.data().numel());
  }
  model.train();
  return count > 0 ? std::exp(total / count) : NAN;
}

}  // namespace

void train(const TrainOptions& options) {
  options.run.apply({options.text});
  const Corpus corpus = read_corpus(options.text, options.held_out);
  LanguageModel model(corpus.alphabet.size(), options.design);
  fmt::print("{} lines to train on, {} held out, {} distinct characters\n", corpus.train.size(),
             corpus.held_out.size(), corpus.alphabet.size() - 1);

  data::DataLoader loader(corpus.train, {.batch_size = options.run.batch_size, .shuffle = true},
                          data::PackCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.run.lr, .weight_decay = 0.1});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  const data::Metadata settings{{"program", "spool-lm"},
                                {"the text's digest", corpus.digest},
                                {"--held-out", fmt::format("{}", options.held_out)},
                                {"--mixer", options.design.mixer},
                                {"--width", std::to_string(options.design.width)},
                                {"--layers", std::to_string(options.design.layers)},
                                {"--dropout", fmt::format("{}", options.design.dropout)}};
  examples::Monitor monitor(
      options.run, settings,
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size());

  while (monitor.begin_epoch()) {
    for (const auto& [given, wanted] : loader) {
      optimizer.zero_grad();
      const Tensor loss = nn::cross_entropy(model(given), wanted);
      loss.backward();
      optim::clip_grad_norm_(parameters, 1.0);
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch(perplexity(model, corpus.held_out, options.run.batch_size));
  }

  save(options.run.out, model, corpus.alphabet, options.design);
  monitor.write_report("Language model");
  if (!corpus.held_out.empty()) {
    fmt::print("held-out perplexity {:.3f}  on {} lines\n",
               perplexity(model, corpus.held_out, options.run.batch_size), corpus.held_out.size());
  }
  fmt::print("saved {}\n", options.run.out);
}

}  // namespace lm
