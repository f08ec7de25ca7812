// names/train.cpp, across processes. The comments mark what differs.
#include "common/monitor.hpp"
#include "common/ranks.hpp"
#include "names/summary.hpp"

namespace names {
namespace {

nn::ConfusionMatrix evaluate(const mpi::World& world, Classifier& model, const Split& split,
                             const TrainOptions& options) {
  const Tensor handicap = options.handicap(split);
  const NoGrad guard;
  model.eval();
  nn::ConfusionMatrix scores(split.languages.size());
  for (const auto& share : mpi::data_loader(
           world, split.held_out, {.batch_size = options.run.batch_size}, data::PackCollate{})) {
    if (share) scores.update(model(share->first) - handicap, share->second);
  }
  world.all_reduce(scores.counts());  // counts add up, where accuracies would not
  model.train();
  return scores;
}

void train_across(const mpi::World& world, TrainOptions& options) {
  const examples::Ranks ranks(world);
  options.apply(ranks);
  const Split split =
      split_corpus(read_corpus(options.data), options.data.held_out, options.run.orders_numbers);
  ranks.require_same({options.settings(split), options.run.settings()});
  if (world.is_root()) print_counts(split, options.data);

  Classifier model(split.alphabet.size(), split.languages.size(), options.design);
  // Every rank starts from the root's weights, and updates its share of them.
  const mpi::DataParallel parallel(world, model, {.split_updates = true});
  // It loads its share of each batch too, which has about as many letters as the others.
  data::DataLoaderOptions batches{.batch_size = options.run.batch_size, .shuffle = true};
  batches.lengths = data::lengths_of(split.train);
  auto loader = mpi::data_loader(world, split.train, batches, data::PackCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters,
                         {.lr = options.run.base_rate(), .weight_decay = options.weight_decay});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  examples::Monitor monitor(
      options.run, options.settings(split),
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size(), ranks);

  while (monitor.begin_epoch()) {
    for (const auto& share : loader) {
      optimizer.zero_grad();
      // The loss stays a sum and a weight, to be divided once for all the ranks.
      const double loss = parallel.backward(
          share ? nn::cross_entropy_parts(model(share->first), share->second) : nn::LossParts{});
      examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
      optimizer.step();
      schedule.step();
      monitor.end_step(loss);
    }
    monitor.end_epoch(evaluate(world, model, split, options));
  }
  const nn::ConfusionMatrix scores = evaluate(world, model, split, options);
  if (world.is_root()) finish(options, model, split, monitor, scores);
}

}  // namespace
}  // namespace names

int main(int argc, char** argv) {
  const spool::mpi::World world;
  examples::Program program(
      "spool-names-mpi",
      "Trains as `spool-names train` does, across the processes that mpirun starts.");
  names::TrainOptions options;
  options.add_to(program.command("", "", [&] { names::train_across(world, options); }));
  return examples::run_as_train(program, argc, argv);
}
