// Tokens a second on the tagger workload: all the ranks together, in turn with the root alone.
#include <spool/mpi.hpp>

#include "common/command_line.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

double tokens_in(const std::vector<Batch>& batches) {
  int64_t tokens = 0;
  for (const Batch& batch : batches) tokens += batch.ids.data().numel();
  return static_cast<double>(tokens);
}

void compare(const mpi::World& world, const std::string& data, int64_t rounds,
             int64_t batch_for_each) {
  Workload whole = workload_named("tagger");
  whole.batches = 24;
  Workload share = whole;
  share.batch = batch_for_each;
  manual_seed(world.rank());
  Trainer alone(whole, data);
  Trainer member(share, data);
  const mpi::DataParallel parallel(world, member.model);

  const double alone_tokens = tokens_in(alone.batches) / static_cast<double>(whole.batches);
  const double together_tokens = world.sum(tokens_in(member.batches));
  const auto train_together = [&] {
    for (const Batch& batch : member.batches) {
      member.optimizer.zero_grad();
      parallel.backward(member.model.loss(batch));
      member.optimizer.step();
    }
  };
  const std::vector<Series> times =
      in_turns({[&] { return world.sum(world.is_root() ? alone.run() / alone_tokens : 0); },
                [&] { return seconds(train_together) / together_tokens; },
                [&] { return seconds([&] { parallel.all_reduce_gradients(); }, 5); }},
               rounds);
  if (!world.is_root()) return;
  const Series ratios = times[0] / times[1];
  fmt::print(
      "{} ranks of {} sentences: {:.0f} tokens/s, against {:.0f} for one of {}: ratio {:.2f} "
      "(middle half {:.2f} to {:.2f}); summing the gradients takes {:.1f} ms\n",
      world.size(), share.batch, 1 / times[1].median(), 1 / times[0].median(), whole.batch,
      ratios.median(), ratios.quantile(0.25), ratios.quantile(0.75), 1e3 * times[2].median());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const spool::mpi::World world;
  spool::set_num_threads(1);
  examples::Program program("spool-bench-mpi", "Times the ranks that mpirun starts against one.");
  std::string data;
  int64_t rounds = 9;
  const auto run = [&] {
    const int64_t batch = bench::workload_named("tagger").batch;
    for (const int64_t each : {batch, std::max<int64_t>(batch / world.size(), 1)})
      bench::compare(world, data, rounds, each);
  };
  program.command("", "", run)
      .text("--data", data, "A folder with ud-ewt/ to take lengths from")
      .number("--rounds", rounds, 1, 10'000, "Turns for each side");
  return program.run(argc, argv);
}
