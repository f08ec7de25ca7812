// How costs grow with length, as ratios within one run.
#include <spool/nn.hpp>

#include "timing.hpp"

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
  return bench::seconds([&] { loss.backward(); });
}

}  // namespace

int main() {
  set_num_threads(1);
  for (const int64_t steps : {100, 1000, 10'000}) {
    const double ratio = bench::median_ratio([&] { return loop_backward_seconds(10 * steps); },
                                             [&] { return loop_backward_seconds(steps); }, 7);
    fmt::print("backward through a loop over x[t]: {} steps take {:.1f} times as long as {}\n",
               10 * steps, ratio, steps);
  }
}
