#include "table.hpp"

#include <cmath>

#include "peak.hpp"
#include "process.hpp"
#include "timing.hpp"

namespace bench {
namespace {

/// The mean of as many calls as fit in 5 ms, after one that warms the caches.
double turn(const std::function<void()>& f) {
  f();
  double total = 0;
  int calls = 0;
  for (; total < 0.005; ++calls) total += seconds(f);
  return total / calls;
}

/// Depends on the values and on their order.
double fingerprint(const Tensor& y) {
  return sum(abs(flatten(y).to(DType::Float64)) * (remainder(arange(y.numel()), 7) + 1)).item();
}

struct Comparison {
  /// spool's.
  double seconds;
  double ratio;
};

/// Prints spool's time, that of PyTorch's fastest way, and their ratio.
Comparison print_cells(const std::function<void()>& ours, const std::vector<Timed>& ways,
                       int64_t rounds) {
  std::vector<Timed> sides{[&] { return turn(ours); }};
  sides.insert(sides.end(), ways.begin(), ways.end());
  const std::vector<Series> times = in_turns(sides, rounds);
  fmt::print(" {:11.1f}", 1e6 * times[0].median());
  if (ways.empty()) {
    fmt::print(" {:>9} {:>6}", "-", "-");
    return {times[0].median(), 0};
  }
  const Series& fastest =
      *std::ranges::min_element(times.begin() + 1, times.end(), {}, &Series::median);
  const double ratio = (fastest / times[0]).median();
  fmt::print(" {:9.1f} {:6.2f}", 1e6 * fastest.median(), ratio);
  return {times[0].median(), ratio};
}

std::function<void()> with_backward(const Line& line) {
  const Tensor y = line.run();
  return [&line, gradient = randn(y.shape(), y.dtype())] {
    line.run().backward(gradient);
    for (const Tensor& leaf : line.leaves) {
      if (leaf.requires_grad()) leaf.set_grad({});
    }
  };
}

/// How many ways PyTorch has to run this line. The first must give spool's result.
int ways_of(Process& peer, const Line& line) {
  const double ours = fingerprint(line.comparable ? line.comparable() : line.run());
  const double theirs = peer.ask("fingerprint " + line.name);
  require(std::abs(ours - theirs) <= 1e-4 * ours,
          "{}: spool's fingerprint is {}, but PyTorch's is {}", line.name, ours, theirs);
  return static_cast<int>(peer.ask("ways " + line.name));
}

double geometric_mean(const std::vector<double>& ratios) {
  return exp(mean(log(tensor(ratios)))).item();
}

void print_summary(const Options& options, const std::vector<Line>& lines,
                   const std::vector<double>& forward, const std::vector<double>& whole) {
  fmt::print(
      "geometric mean of {} rows with --threads {}: forward {:.2f}, and with backward where there "
      "is one {:.2f}\nworst:",
      lines.size(), options.threads, geometric_mean(forward), geometric_mean(whole));
  const Tensor order = slice(sort(tensor(whole)).indices, 0, 0, 8);
  for (const int64_t row : order.values<int64_t>())
    fmt::print("  {} {:.2f}", lines[row].name, whole[row]);
  fmt::print("\n");
}

}  // namespace

bool is_chosen(const Options& options, const std::string& name) {
  return options.workloads.empty() ||
         std::ranges::any_of(options.workloads,
                             [&](const std::string& part) { return name.find(part) != name.npos; });
}

void compare_lines(const Options& options, const std::string& peer, const TensorDict& inputs,
                   const std::vector<Line>& lines) {
  require(!lines.empty(), "no line has \"{}\" in its name",
          options.workloads.empty() ? "" : options.workloads[0]);
  set_num_threads(options.threads);
  TensorDict tensors = inputs;
  for (const Line& line : lines) {
    for (const auto& [name, weight] : line.weights) tensors[line.name + "/" + name] = weight;
  }
  const Handout file(tensors, {});
  Process pytorch(
      {options.python, SPOOL_PEERS_DIR "/" + peer, std::to_string(options.threads), file.path()});
  const bool present = pytorch.try_ask("ready").has_value();

  fmt::print("{:<24} {:>11} {:>9} {:>6} {:>11} {:>9} {:>6}\n", "microseconds", "forward", "PyTorch",
             "ratio", "+ backward", "PyTorch", "ratio");
  std::vector<double> forward;
  std::vector<double> whole;
  for (const Line& line : lines) {
    const int ways = present ? ways_of(pytorch, line) : 0;
    const auto theirs = [&](const char* pass) {
      std::vector<Timed> timed(ways);
      for (int way = 0; way < ways; ++way)
        timed[way] = [&, pass, way] {
          return pytorch.ask(fmt::format("{} {} {}", pass, line.name, way));
        };
      return timed;
    };
    const auto unrecorded = [&] {
      const NoGrad guard;
      line.run();
    };
    fmt::print("{:<24}", line.name);
    Comparison last = print_cells(unrecorded, theirs("forward"), options.rounds);
    forward.push_back(last.ratio);
    if (line.run().requires_grad())
      last = print_cells(with_backward(line), theirs("backward"), options.rounds);
    whole.push_back(last.ratio);
    if (line.flops > 0) {
      const double at_peak =
          line.flops * sgemm_seconds_per_flop() / static_cast<double>(options.threads);
      fmt::print("  {:.0f}% of sgemm", 100 * at_peak / last.seconds);
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
  if (!present) return fmt::print("(no PyTorch; see --python)\n");
  print_summary(options, lines, forward, whole);
}

}  // namespace bench
