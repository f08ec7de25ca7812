#include <spool/nn.hpp>

#include "benchmarks.hpp"
#include "timing.hpp"

namespace bench {

using namespace spool;

namespace {

/// Backward through a hand-written loop, which would be quadratic if each `x[t]` sent back a whole
/// tensor.
double loop_backward_seconds(int64_t steps) {
  const Tensor x = randn({steps, 8, 32}).requires_grad_();
  const Tensor w = (randn({32, 32}) / 6).requires_grad_();
  Tensor h = zeros({8, 32});
  std::vector<Tensor> states;
  for (int64_t t = 0; t < steps; ++t) h = states.emplace_back(tanh(x[t] + matmul(h, w)));
  const Tensor loss = sum(stack(states));
  return seconds([&] { loss.backward(); });
}

/// A decoder's steps, forward and backward, written into one tensor or else stacked.
double fill_seconds(int64_t steps, bool stacks) {
  const nn::GRUCell cell(32, 32);
  const Tensor x = randn({8, 32});
  return seconds([&] {
    Tensor h, outputs = stacks ? Tensor{} : zeros({steps, 8, 32});
    std::vector<Tensor> rows;
    for (int64_t t = 0; t < steps; ++t) {
      h = cell(x, h);
      if (stacks) {
        rows.push_back(h);
      } else {
        outputs[t] = h;
      }
    }
    sum(stacks ? stack(rows) : outputs).backward();
  });
}

/// An LSTM's forward and backward pass over sequences of some lengths.
class Pass {
 public:
  explicit Pass(const std::vector<int64_t>& lengths)
      : x_(randn({sum(tensor(lengths)).item<int64_t>(), 64}), lengths) {}

  double operator()() const {
    return seconds([&] { sum(lstm_(x_).output.data()).backward(); }, 3);
  }
  /// What the tape holds between the two.
  double bytes() const {
    const int64_t before = memory_in_use();
    const auto result = lstm_(x_);
    return static_cast<double>(memory_in_use() - before);
  }

 private:
  nn::PackedSequence x_;
  nn::LSTM lstm_{64, 128};
};

void compare(const char* what, const Pass& a, const Pass& b, int64_t rounds) {
  const std::vector<Series> times = in_turns({std::cref(a), std::cref(b)}, rounds);
  fmt::print("{}: {:.2f} times the time, {:.2f} times the memory\n", what,
             (times[0] / times[1]).median(), a.bytes() / b.bytes());
}

}  // namespace

void growth(const Options& options) {
  set_num_threads(1);
  using Lengths = std::vector<int64_t>;
  Lengths uneven(32, 10);
  uneven[0] = 1000;
  compare("1,000 steps among 31 of 10, over the same tokens in even lengths", Pass(uneven),
          Pass(Lengths(10, 131)), options.rounds);
  compare("the same, over that batch padded", Pass(uneven), Pass(Lengths(32, 1000)),
          options.rounds);
  compare("32 sequences of 1,000 steps, over 32 of 100", Pass(Lengths(32, 1000)),
          Pass(Lengths(32, 100)), options.rounds);
  for (const int64_t steps : {100, 1000, 10'000}) {
    const std::vector<Series> times = in_turns({[&] { return loop_backward_seconds(10 * steps); },
                                                [&] { return loop_backward_seconds(steps); }},
                                               options.rounds);
    fmt::print("backward through a loop over x[t], {} steps over {}: {:.1f} times the time\n",
               10 * steps, steps, (times[0] / times[1]).median());
    const std::vector<Series> fills = in_turns(
        {[&] { return fill_seconds(steps, false); }, [&] { return fill_seconds(steps, true); }},
        options.rounds);
    fmt::print("outputs[t] = h for {} steps, over push_back and stack: {:.2f} times the time\n",
               steps, (fills[0] / fills[1]).median());
  }
  tenfold(options);
  costs();
}

}  // namespace bench
