#include "lm/train.hpp"

#include <cmath>

#include "lm/saved_model.hpp"

namespace lm {
namespace {

/// Over every character or piece, and each line's end. It is NaN if there are no lines.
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

void TrainOptions::add_to(examples::Command command) {
  command.required("--text", text, "A file of lines to learn from")
      .real("--held-out", held_out, 0, 0.9, "The share of lines to score on, and not train on")
      .number("--pieces", pieces, 257, 500'000,
              "Learn this many byte-pair pieces, to read in place of characters")
      .choice("--mixer", design.mixer, mixer_names, "What looks back along the line")
      .number("--width", design.width, 1, max_width, "Features of each character")
      .number("--layers", design.layers, 1, max_layers, "Blocks, each with a mixer")
      .real("--dropout", design.dropout, 0, 0.99, "On what each block adds");
  run.add_to(command);
}

data::Metadata TrainOptions::settings(const Corpus& corpus) const {
  data::Metadata all{{"program", "spool-lm"},
                     {"the text's digest", corpus.digest},
                     {"--held-out", fmt::format("{}", held_out)},
                     {"--mixer", design.mixer},
                     {"--width", std::to_string(design.width)},
                     {"--layers", std::to_string(design.layers)},
                     {"--dropout", fmt::format("{}", design.dropout)}};
  if (pieces > 0) all["--pieces"] = std::to_string(pieces);
  return all;
}

void print_counts(const Corpus& corpus) {
  fmt::print("{} lines to train on, {} held out, {} distinct {}\n", corpus.train.size(),
             corpus.held_out.size(), corpus.alphabet.size() - 1,
             corpus.alphabet.pieces ? "pieces" : "characters");
}

void finish(const TrainOptions& options, const LanguageModel& model, const Corpus& corpus,
            const examples::Monitor& monitor, double held_out_perplexity) {
  save(options.run.out, model, corpus.alphabet, options.design);
  monitor.write_report("Language model");
  if (!corpus.held_out.empty())
    fmt::print("held-out perplexity {:.3f}  on {} lines\n", held_out_perplexity,
               corpus.held_out.size());
  fmt::print("saved {}\n", data::printable(options.run.out));
}

void train(TrainOptions& options) {
  options.run.apply({options.text});
  Corpus corpus;
  examples::reading(options.text,
                    [&] { corpus = read_corpus(options.text, options.held_out, options.pieces); });
  LanguageModel model(corpus.alphabet.size(), options.design);
  print_counts(corpus);

  data::DataLoader loader(corpus.train, {.batch_size = options.run.batch_size, .shuffle = true},
                          data::PackCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.run.base_rate(), .weight_decay = 0.1});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  examples::Monitor monitor(
      options.run, options.settings(corpus),
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size());

  while (monitor.begin_epoch()) {
    for (const auto& [given, wanted] : loader) {
      optimizer.zero_grad();
      const Tensor loss = nn::cross_entropy(model(given), wanted);
      loss.backward();
      examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch(perplexity(model, corpus.held_out, options.run.batch_size));
  }
  finish(options, model, corpus, monitor,
         perplexity(model, corpus.held_out, options.run.batch_size));
}

}  // namespace lm
