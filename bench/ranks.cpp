// Tokens a second on the tagger workload: all the ranks together, in turn with the root alone.
#include <spool/mpi.hpp>

#include "common/command_line.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

/// Words and their tags.
using Sentence = std::pair<Tensor, Tensor>;

constexpr int64_t sentences_in_a_round = 768;

/// The same on every rank.
std::vector<Sentence> draw_sentences(const Workload& w, int64_t count, const std::string& data) {
  const GeneratorScope scope(Generator(0));
  std::vector<Sentence> sentences;
  for (const int64_t length : draw_lengths(w.lengths, count, data))
    sentences.emplace_back(randint(w.vocabulary, {length}), randint(w.classes, {length}));
  return sentences;
}

/// One way of training together, with its batches made beforehand, as the lone rank's are.
class Job {
 public:
  Job(const mpi::World& world, const Workload& w, const std::vector<Sentence>& sentences,
      int64_t batch_size, bool with_options)
      : model_(w), parallel_(world, model_, {.split_updates = with_options}) {
    data::DataLoaderOptions options{.batch_size = batch_size};
    if (with_options) options.lengths = data::lengths_of(sentences);
    for (const auto& share : mpi::data_loader(world, sentences, options, data::PackCollate{})) {
      shares_.emplace_back();
      if (share) shares_.back() = Batch{share->first, share->second.data()};
    }
  }

  void train() {
    for (const std::optional<Batch>& share : shares_) {
      optimizer_.zero_grad();
      parallel_.backward(share ? model_.loss(*share) : nn::LossParts{});
      optimizer_.step();
    }
  }
  double steps() const { return static_cast<double>(shares_.size()); }

 private:
  Model model_;
  mpi::DataParallel parallel_;
  optim::Adam optimizer_{model_.parameters()};
  std::vector<std::optional<Batch>> shares_;
};

void compare(const mpi::World& world, const std::string& data, int64_t rounds) {
  const Workload w = workload_named("tagger");
  const std::vector<Sentence> sentences =
      draw_sentences(w, std::max(sentences_in_a_round, 4 * w.batch * world.size()), data);
  Trainer alone(w, data);
  alone.batches.clear();
  for (const auto& [words, tags] :
       data::DataLoader(sentences, {.batch_size = w.batch}, data::PackCollate{}))
    alone.batches.push_back({words, tags.data()});
  const auto steps_alone = static_cast<double>(alone.batches.size());

  for (const int64_t batch_size : {w.batch, w.batch * world.size()}) {
    Job plain(world, w, sentences, batch_size, false);
    Job tuned(world, w, sentences, batch_size, true);
    const std::vector<Series> times =
        in_turns({[&] { return world.sum(world.is_root() ? alone.run() * steps_alone : 0); },
                  [&] { return seconds([&] { tuned.train(); }); },
                  [&] { return seconds([&] { plain.train(); }); }},
                 rounds);
    if (!world.is_root()) continue;
    fmt::print("{} ranks share {} sentences, against one rank's {} in {:.1f} ms\n", world.size(),
               batch_size, w.batch, 1e3 * times[0].median() / steps_alone);
    for (const size_t way : {1, 2}) {
      const Series ratios = times[0] / times[way];
      fmt::print("  {:<26} {:5.1f} ms a step, ratio {:.2f} (middle half {:.2f} to {:.2f})\n",
                 way == 1 ? "split_updates and lengths" : "neither",
                 1e3 * times[way].median() / plain.steps(), ratios.median(), ratios.quantile(0.25),
                 ratios.quantile(0.75));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const spool::mpi::World world;
  spool::set_num_threads(1);
  examples::Program program("spool-bench-mpi", "Times the ranks that mpirun starts against one.");
  std::string data;
  int64_t rounds = 9;
  program.command("", "", [&] { bench::compare(world, data, rounds); })
      .text("--data", data, "A folder with ud-ewt/ to take lengths from")
      .number("--rounds", rounds, 1, 10'000, "Turns for each side");
  return program.run(argc, argv);
}
