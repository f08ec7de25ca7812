#include "names/train.hpp"

#include "common/progress.hpp"
#include "names/saved_model.hpp"

namespace names {
namespace {

void fit(Classifier& model, const std::vector<Sample>& samples, const TrainOptions& options) {
  // PadCollate pads each batch of names to its longest, and keeps the true lengths with it.
  data::DataLoader loader(samples, {.batch_size = options.batch_size, .shuffle = true},
                          data::PadCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.lr});
  optim::CosineAnnealingLR schedule(optimizer, options.epochs * loader.size());

  for (int64_t epoch = 1; epoch <= options.epochs; ++epoch) {
    examples::Progress progress(fmt::format("epoch {}/{}", epoch, options.epochs), loader.size());
    double total = 0;
    int64_t steps = 0;
    for (const auto& [names, languages] : loader) {
      optimizer.zero_grad();
      // Packing drops the padding, so the model does no work on it. These ops record a new tape.
      const Tensor loss = nn::cross_entropy(model(nn::pack_padded_sequence(names)), languages);
      // Backward replays that tape in reverse, and leaves a gradient on each parameter.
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

nn::ConfusionMatrix evaluate(Classifier& model, const Split& split) {
  const NoGrad guard;
  model.eval();
  nn::ConfusionMatrix scores(split.languages.size());
  for (const auto& [names, languages] :
       data::DataLoader(split.held_out, {.batch_size = 256}, data::PackCollate{})) {
    scores.update(model(names), languages);
  }
  return scores;
}

/// The scores of always answering with the commonest language in training.
nn::ConfusionMatrix majority_baseline(const Split& split) {
  std::vector<int64_t> counts(split.languages.size());
  for (const auto& [name, language] : split.train) ++counts[language];
  std::vector<int64_t> truth;
  truth.reserve(split.held_out.size());
  for (const auto& [name, language] : split.held_out) truth.push_back(language);
  nn::ConfusionMatrix scores(split.languages.size());
  scores.update(expand(argmax(tensor(counts)), {std::ssize(truth)}), tensor(truth));
  return scores;
}

}  // namespace

void train(const TrainOptions& options) {
  data::require_writable(options.out);
  set_num_threads(options.threads);
  manual_seed(options.seed);
  const Split split =
      split_corpus(options.data.empty() ? sample_corpus() : read_corpus(options.data));
  fmt::print("{} distinct names in {} languages{}: {} to train on, {} held out\n",
             split.train.size() + split.held_out.size(), split.languages.size(),
             options.data.empty() ? " (the model-written sample)" : "", split.train.size(),
             split.held_out.size());

  Classifier model(split.alphabet.size(), split.languages.size(), options.sizes);
  fit(model, split.train, options);
  save(options.out, model, options.sizes, split);

  if (!split.held_out.empty()) {
    const nn::ConfusionMatrix scores = evaluate(model, split);
    const nn::ConfusionMatrix baseline = majority_baseline(split);
    fmt::print(
        "held-out accuracy {:.1f}%  macro-F1 {:.3f}  (majority class: accuracy {:.1f}%  macro-F1 "
        "{:.3f})\n",
        100 * scores.accuracy(), scores.macro_f1(), 100 * baseline.accuracy(), baseline.macro_f1());
  }
  fmt::print("saved {}\n", options.out);
}

}  // namespace names
