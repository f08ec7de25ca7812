#include <cmath>
#include <future>
#include <iostream>

#include "benchmarks.hpp"
#include "peak.hpp"
#include "process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

/// PyTorch, with the same weights and batches.
class Peer {
 public:
  Peer(const Options& options, const Workload& w, const Trainer& trainer)
      : file_(tensors_of(trainer), {{"encoder", w.encoder}, {"layers", std::to_string(w.layers)}}),
        process_({options.python, SPOOL_PEERS_DIR "/pytorch.py", std::to_string(options.threads),
                  file_.path()}),
        modes_(w.encoder == "Transformer" ? std::vector<std::string>{"padded"}
                                          : std::vector<std::string>{"packed", "padded"}) {
    if (!process_.try_ask("ready")) {
      modes_.clear();
    } else if (process_.ask("has_bfloat16") != 0) {
      modes_.emplace_back("autocast");
    }
  }

  /// None, without PyTorch. Padding changes a recurrent layer's result, so only the first gives
  /// spool's.
  const std::vector<std::string>& modes() const { return modes_; }
  double ask(const std::string& request) { return process_.ask(request); }

 private:
  static TensorDict tensors_of(const Trainer& trainer) {
    TensorDict tensors = trainer.model.state_dict();
    for (size_t i = 0; i < trainer.batches.size(); ++i) {
      const auto& [ids, labels] = trainer.batches[i];
      tensors[fmt::format("ids/{}", i)] = nn::unpack_rows(ids);
      tensors[fmt::format("lengths/{}", i)] = tensor(ids.lengths());
      tensors[fmt::format("labels/{}", i)] =
          trainer.model.per_token ? nn::unpack_rows(ids.with_data(labels)) : labels;
    }
    return tensors;
  }

  Handout file_;
  Process process_;
  std::vector<std::string> modes_;
};

/// Prints one row, and gives the ratio, or NaN without PyTorch.
double compare(const Options& options, const Workload& w) {
  manual_seed(0);
  Trainer trainer(w, options.data);
  Peer peer(options, w, trainer);
  if (!peer.modes().empty()) {
    const Precision chosen = get_float32_matmul_precision();
    set_float32_matmul_precision(Precision::Highest);
    const double ours = trainer.model.loss(trainer.batches[0]).mean().item();
    set_float32_matmul_precision(chosen);
    const double theirs = peer.ask("loss " + peer.modes()[0]);
    require(std::abs(ours - theirs) < 1e-4, "{}: spool's loss is {}, but PyTorch's is {}", w.name,
            ours, theirs);
  }
  std::vector<Timed> sides{[&] { return trainer.run(); }, sgemm_seconds_per_flop};
  for (const std::string& mode : peer.modes())
    sides.emplace_back([&, mode] { return peer.ask("time " + mode); });
  const std::vector<Series> times = in_turns(sides, options.rounds);

  const double peak = static_cast<double>(options.threads) / times[1].median();
  fmt::print("{:<12} {:9.2f} {:9.0f}% of {:3.0f}", w.name, 1e3 * times[0].median(),
             100 * useful_flops(w, trainer.batches) / times[0].median() / peak, peak / 1e9);
  if (peer.modes().empty()) {
    fmt::print("    (no PyTorch; see --python)\n");
    return NAN;
  }
  const auto fastest =
      std::ranges::min_element(times.begin() + 2, times.end(), {}, &Series::median);
  const Series ratios = *fastest / times[0];
  fmt::print(" {:11.2f} {:>8} {:7.2f}  {:.2f} to {:.2f}\n", 1e3 * fastest->median(),
             peer.modes()[fastest - times.begin() - 2], ratios.median(), ratios.quantile(0.25),
             ratios.quantile(0.75));
  return ratios.median();
}

std::vector<std::string> serve_command(const Options& options) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "serve"};
  if (!options.data.empty()) command.insert(command.end(), {"--data", options.data});
  return command;
}

}  // namespace

void training(const Options& options) {
  set_num_threads(options.threads);
  std::vector<Workload> chosen = options.workloads.empty() ? workloads : std::vector<Workload>();
  for (const std::string& name : options.workloads) chosen.push_back(workload_named(name));
  fmt::print(
      "workload      spool ms  of sgemm GFLOP/s  PyTorch ms     mode   ratio  middle half\n");
  double logs = 0;
  for (const Workload& w : chosen) {
    logs += std::log(compare(options, w));
    std::fflush(stdout);
  }
  if (!std::isnan(logs))
    fmt::print("geometric mean with --threads {}: {:.2f}\n", options.threads,
               std::exp(logs / static_cast<double>(chosen.size())));
}

void peak_memory(const Options& options) {
  const double ours = Process(serve_command(options)).ask("memory long");
  fmt::print("peak memory of the long workload: spool {:.0f} MB\n", ours / 1e6);
  const Workload w = workload_named("long");
  const Trainer trainer(w, options.data);
  for (const char* mode : {"packed", "padded"}) {
    Peer peer(options, w, trainer);
    if (peer.modes().empty()) return;
    const double theirs = peer.ask(fmt::format("memory {}", mode));
    fmt::print("  PyTorch, {}: {:.0f} MB, of which spool's is {:.2f}\n", mode, theirs / 1e6,
               ours / theirs);
  }
}

void sharing(const Options& options) {
  for (const char* name : {"names-lstm", "tagger", "transformer"}) {
    Process first(serve_command(options));
    Process second(serve_command(options));
    const auto ask = [&](Process* process) { return process->ask(fmt::format("time {}", name)); };
    const auto both = [&] {
      std::future<double> other = std::async(std::launch::async, ask, &second);
      const double own = ask(&first);
      return std::max(own, other.get());
    };
    const std::vector<Series> times = in_turns({both, [&] { return ask(&first); }}, options.rounds);
    fmt::print(
        "{}: two trainings at once, with {} threads each, take {:.2f} times as long as one\n", name,
        get_num_threads(), (times[0] / times[1]).median());
  }
}

void serve(const Options& options) {
  std::optional<Trainer> trainer;
  for (std::string request, name; std::cin >> request >> name;) {
    const auto train = [&] {
      if (!trainer) trainer.emplace(workload_named(name), options.data);
      return trainer->run() + trainer->run() + trainer->run();
    };
    if (request == "memory") set_num_threads(1);
    std::cout << (request == "memory" ? peak_memory_of(train) : train()) << std::endl;
  }
}

}  // namespace bench
