#include "names/train.hpp"

#include "common/monitor.hpp"
#include "names/summary.hpp"

namespace names {
namespace {

nn::ConfusionMatrix evaluate(Classifier& model, const Split& split, const TrainOptions& options) {
  const Tensor handicap = options.handicap(split);
  const NoGrad guard;
  model.eval();
  nn::ConfusionMatrix scores(split.languages.size());
  for (const auto& [names, languages] : data::DataLoader(
           split.held_out, {.batch_size = options.run.batch_size}, data::PackCollate{}))
    scores.update(model(names) - handicap, languages);
  model.train();
  return scores;
}

}  // namespace

void train(TrainOptions& options) {
  options.apply();
  const Split split =
      split_corpus(read_corpus(options.data), options.data.held_out, options.run.orders_numbers);
  print_counts(split, options.data);

  Classifier model(split.alphabet.size(), split.languages.size(), options.design);
  // PadCollate pads each batch of names to its longest, and keeps the true lengths with it.
  data::DataLoader loader(split.train, {.batch_size = options.run.batch_size, .shuffle = true},
                          data::PadCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters,
                         {.lr = options.run.base_rate(), .weight_decay = options.weight_decay});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  // With the random generator, these four are the whole run: restoring them resumes it exactly.
  examples::Monitor monitor(
      options.run, options.settings(split),
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size());

  while (monitor.begin_epoch()) {
    for (const auto& [names, languages] : loader) {
      optimizer.zero_grad();
      // Packing drops the padding, so the model does no work on it. These ops record a new tape.
      const Tensor loss = nn::cross_entropy(model(nn::pack_padded_sequence(names)), languages);
      // Backward replays that tape in reverse, and leaves a gradient on each parameter.
      loss.backward();
      examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch(evaluate(model, split, options));
  }

  finish(options, model, split, monitor, evaluate(model, split, options));
}

}  // namespace names
