// lm/train.cpp, across processes. The manual's page on MPI lists the lines that differ.
#include <cmath>

#include "common/monitor.hpp"
#include "common/ranks.hpp"
#include "lm/train.hpp"

namespace lm {
namespace {

double perplexity(const mpi::World& world, LanguageModel& model, const std::vector<Sample>& lines,
                  int64_t batch_size) {
  const NoGrad guard;
  model.eval();
  double total = 0;
  double count = 0;
  for (const auto& share :
       mpi::data_loader(world, lines, {.batch_size = batch_size}, data::PackCollate{})) {
    if (!share) continue;
    const nn::LossParts loss = nn::cross_entropy_parts(model(share->first), share->second);
    total += loss.sum.item();
    count += loss.weight;
  }
  model.train();
  total = world.sum(total);
  count = world.sum(count);
  return count > 0 ? std::exp(total / count) : NAN;
}

void train_across(const mpi::World& world, TrainOptions& options) {
  const examples::Ranks ranks(world);
  options.run.apply({options.text}, ranks);
  Corpus corpus;
  examples::reading(options.text,
                    [&] { corpus = read_corpus(options.text, options.held_out, options.pieces); });
  ranks.require_same({options.settings(corpus), options.run.settings()});
  LanguageModel model(corpus.alphabet.size(), options.design);
  if (world.is_root()) print_counts(corpus);

  const mpi::DataParallel parallel(world, model, {.split_updates = true});
  data::DataLoaderOptions batches{.batch_size = options.run.batch_size, .shuffle = true};
  batches.lengths = data::lengths_of(corpus.train);
  auto loader = mpi::data_loader(world, corpus.train, batches, data::PackCollate{});
  const std::vector<Tensor> parameters = model.parameters();
  optim::AdamW optimizer(parameters, {.lr = options.run.base_rate(), .weight_decay = 0.1});
  optim::CosineAnnealingLR schedule(optimizer, options.run.epochs * loader.size());
  examples::Monitor monitor(
      options.run, options.settings(corpus),
      {{"model", model}, {"optimizer", optimizer}, {"schedule", schedule}, {"loader", loader}},
      loader.size(), ranks);

  while (monitor.begin_epoch()) {
    for (const auto& share : loader) {
      optimizer.zero_grad();
      nn::LossParts parts;
      if (share) parts = nn::cross_entropy_parts(model(share->first), share->second);
      const double loss = parallel.backward(parts);
      examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
      optimizer.step();
      schedule.step();
      monitor.end_step(loss);
    }
    monitor.end_epoch(perplexity(world, model, corpus.held_out, options.run.batch_size));
  }
  const double score = perplexity(world, model, corpus.held_out, options.run.batch_size);
  if (world.is_root()) finish(options, model, corpus, monitor, score);
}

}  // namespace
}  // namespace lm

int main(int argc, char** argv) {
  const spool::mpi::World world;
  examples::Program program(
      "spool-lm-mpi", "Trains as `spool-lm train` does, across the processes that mpirun starts.");
  lm::TrainOptions options;
  options.add_to(program.command("", "", [&] { lm::train_across(world, options); }));
  return examples::run_as_train(program, argc, argv);
}
