#include "names/summary.hpp"

#include "names/saved_model.hpp"

namespace names {
namespace {

/// Beside the scores of always answering with the commonest language in training.
void print_scores(const Split& split, const nn::ConfusionMatrix& scores) {
  if (split.held_out.empty()) return;
  std::vector<int64_t> truth;
  for (const auto& [name, language] : split.held_out) truth.push_back(language);
  nn::ConfusionMatrix baseline(split.languages.size());
  baseline.update(expand(argmax(tensor(split.counts)), {std::ssize(truth)}), tensor(truth));
  fmt::print(
      "held-out accuracy {:.1f}%  macro-F1 {:.3f}  (majority class: accuracy {:.1f}%  macro-F1 "
      "{:.3f})\n",
      100 * scores.accuracy(), scores.macro_f1(), 100 * baseline.accuracy(), baseline.macro_f1());
}

}  // namespace

void print_counts(const Split& split, const DataOptions& source) {
  fmt::print("{} distinct names in {} languages{}: {} to train on, {} held out\n",
             split.train.size() + split.held_out.size(), split.languages.size(),
             source.path.empty() ? " (the model-written sample)" : "", split.train.size(),
             split.held_out.size());
}

void finish(const TrainOptions& options, Classifier& model, const Split& split,
            const examples::Monitor& monitor, const nn::ConfusionMatrix& scores) {
  {
    const NoGrad guard;
    model.head.bias.sub_(options.handicap(split));  // so that the file is a plain model
  }
  save(options.run.out, model, options.design, split);
  monitor.write_report("Name classifier", scores, split.languages.tokens());
  print_scores(split, scores);
  fmt::print("saved {}\n", data::printable(options.run.out));
}

}  // namespace names
