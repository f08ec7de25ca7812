// What a large vocabulary costs at a model's two ends.
#include <spool/nn.hpp>

#include "benchmarks.hpp"
#include "process.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using namespace spool;

constexpr int64_t step_tokens = 1120;

void output_layer(int64_t rounds) {
  const nn::Linear head(200, 30'000);
  const Tensor x = randn({step_tokens, 200}).requires_grad_();
  const Tensor words = randint(30'000, {step_tokens});
  const auto fused = [&] { nn::linear_cross_entropy(x, head.weight, head.bias, words).backward(); };
  const auto plain = [&] { nn::cross_entropy(head(x), words).backward(); };
  const double fused_peak = peak_memory_of(fused);
  const double more = peak_memory_of(plain);  // beyond the blocks that the first left for reuse
  const auto times =
      in_turns({[&] { return seconds(fused); }, [&] { return seconds(plain); }}, rounds);
  fmt::print(
      "linear_cross_entropy: {:.0f} ms and {:.0f} MB; linear and cross_entropy: {:.0f} ms, and at "
      "least {:.0f} MB\n",
      1e3 * times[0].median(), fused_peak / 1e6, 1e3 * times[1].median(), more / 1e6);
}

struct SparseModel {
  explicit SparseModel(int64_t rows)
      : table(nn::Embedding::from_pretrained(rand({rows, 64}), {.freeze = false, .sparse = true})) {
  }

  double operator()() {
    return seconds(
        [&] {
          sparse.zero_grad();
          dense.zero_grad();
          const Tensor ids = randint(table.weight.size(0), {35, 32});
          mean(lstm(table(ids)).output).backward();
          sparse.step();
          dense.step();
        },
        10);
  }

  nn::Embedding table;
  nn::LSTM lstm{64, 64};
  optim::SparseAdam sparse{table.parameters()};
  optim::Adam dense{lstm.parameters()};
};

}  // namespace

void vocabulary_size(const Options& options) {
  set_num_threads(1);
  output_layer(options.rounds);
  SparseModel small(20'000);
  SparseModel large(2'000'000);
  const auto times = in_turns({std::ref(small), std::ref(large)}, options.rounds);
  fmt::print(
      "a step with SparseAdam: {:.2f} ms with 20,000 rows, {:.2f} ms with 2,000,000, ratio "
      "{:.2f}\n",
      1e3 * times[0].median(), 1e3 * times[1].median(), (times[1] / times[0]).median());
}

}  // namespace bench
