#include "benchmarks.hpp"
#include "process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

void compare(const std::string& what, const Timed& ours, const char* other, Process& peer,
             int64_t rounds) {
  std::vector<Timed> sides{ours};
  if (peer.try_ask("ready")) sides.emplace_back([&] { return peer.ask("time"); });
  const std::vector<Series> times = in_turns(sides, rounds);
  fmt::print("{}: spool {:.4g} us", what, 1e6 * times[0].median());
  if (times.size() == 1) return fmt::print(" (no {}; see --help)\n", other);
  const Series ratios = times[1] / times[0];
  fmt::print(", {} {:.4g} us, ratio {:.2f} (middle half {:.2f} to {:.2f})\n", other,
             1e6 * times[1].median(), ratios.median(), ratios.quantile(0.25),
             ratios.quantile(0.75));
}

/// libtorch_tape.cpp has the twin.
void small_ops() {
  const Tensor w = randn({8}).requires_grad_();
  const Tensor b = randn({8}).requires_grad_();
  Tensor x = randn({8});
  for (int round = 0; round < 1000; ++round) x = tanh(x * w + b);
  sum(x).backward();
}

}  // namespace

void tape_overhead(const Options& options) {
  set_num_threads(1);
  Process peer({options.python, SPOOL_PEERS_DIR "/libtorch.py"});
  compare(
      "one op, forward and backward", [] { return seconds(small_ops, 20) / 3000; }, "libtorch",
      peer, options.rounds);
}

void inference(const Options& options) {
  set_num_threads(1);
  const NoGrad guard;
  const nn::LSTM lstm(64, 128, {.bidirectional = true});
  for (const std::vector<int64_t>& lengths :
       {{7}, draw_lengths(Lengths::Names, 32, options.data)}) {
    const nn::PackedSequence names(randn({sum(tensor(lengths)).item<int64_t>(), 64}), lengths);
    TensorDict tensors = lstm.state_dict();
    tensors.insert({{"x", nn::pad_packed_sequence(names).data()},
                    {"lengths", tensor(lengths)},
                    {"h", lstm(names).state.h}});
    const Handout file(tensors, {});
    Process peer({options.onnx_python.empty() ? options.python : options.onnx_python,
                  SPOOL_PEERS_DIR "/onnx_runtime.py", file.path()});
    compare(
        fmt::format("batch of {}", lengths.size()),
        [&] { return seconds([&] { lstm(names); }, 100); }, "ONNX Runtime", peer, options.rounds);
  }
}

}  // namespace bench
