// One op at a time inside `batched`: h = op(tanh(W h)), against the plain loop.
#include <cmath>

#include "forms.hpp"

namespace bench {

using namespace spool;

void op_probes(const Options& options) {
  const std::string work = "Op probes, width 64, 32 samples of 10 to 30";
  if (!is_chosen(options, work)) return;
  manual_seed(0);
  constexpr int64_t width = 64;
  const nn::Linear layer(width, width);
  const nn::LayerNorm layer_norm(width);
  const Tensor order = randperm(width), mask = rand({width}) < 0.2;
  const Tensor blocks = (0.2 * randn({4, 16, 16})).requires_grad_();
  const ReduceOptions keep{.keepdim = true};

#define PROBE(name, ...) {name, [&](const Tensor& h) { return __VA_ARGS__; }}
  const std::vector<std::pair<std::string, std::function<Tensor(const Tensor&)>>> probes{
      PROBE("gelu", gelu(h)),
      PROBE("softplus", softplus(h)),
      PROBE("logsigmoid", logsigmoid(h)),
      PROBE("maximum", maximum(h, -h)),
      PROBE("clamp", clamp(h, -0.5, 0.5)),
      PROBE("pow", pow(h + 2, 1.5)),
      PROBE("where", where(h > 0, h, 0.1 * h)),
      PROBE("masked_fill", masked_fill(h, mask, 0)),
      PROBE("softmax", softmax(h, 0)),
      PROBE("log_softmax", log_softmax(h, 0)),
      PROBE("LayerNorm", layer_norm(h)),
      PROBE("normalize", normalize(h, {.dim = 0})),
      PROBE("mean", h - mean(h, 0, keep)),
      PROBE("var", h * rsqrt(var(h, 0) + 1)),
      PROBE("amax", h - amax(h)),
      PROBE("logsumexp", h - logsumexp(h)),
      PROBE("cumsum", 0.1 * cumsum(h, 0)),
      PROBE("flip", flip(h, 0)),
      PROBE("roll", roll(h, 3, 0)),
      PROBE("cat", cat({slice(h, 0, 20), slice(h, 0, 0, 20)})),
      PROBE("transpose", flatten(reshape(h, {8, 8}).t())),
      PROBE("index_select", index_select(h, 0, order)),
      PROBE("gather", gather(h, 0, order)),
      PROBE("sort", sort(h).values),
      PROBE("einsum", flatten(einsum("hd,hde->he", {reshape(h, {4, 16}), blocks}))),
      PROBE("dropout", dropout(h, 0.1)),
  };
#undef PROBE

  std::vector<std::pair<Tensor, int64_t>> starts;
  for (const int64_t steps : uneven(32, 10, 30)) starts.emplace_back(randn({width}), steps);
  fmt::print("{}: batched's speed over the plain loop's\n", work);
  double logs = 0;
  for (const auto& [name, op] : probes) {
    const auto one = [&, &op = op](const std::pair<Tensor, int64_t>& start) {
      Tensor h = start.first;
      for (int64_t step = 0; step < start.second; ++step) h = op(tanh(layer(h)));
      return sum(h * h);
    };
    const Form plain{"the plain loop", [&] {
                       std::vector<Tensor> losses;
                       for (const auto& start : starts) losses.push_back(one(start));
                       return sum(stack(losses));
                     }};
    const Form together{"batched", [&] { return sum(stack(batched(starts, one))); }};
    const auto seeded = [](const Form& form) {
      manual_seed(1);
      return form.loss().item();
    };
    require_same_loss(name, together.name, seeded(together), seeded(plain));
    const std::vector<Series> times = in_turns({timed(plain), timed(together)}, options.rounds);
    const double ratio = (times[0] / times[1]).median();
    fmt::print("  {:<20}{:>8.2f} ms{:>7.2f}\n", name, 1e3 * times[1].median(), ratio);
    logs += std::log(ratio);
  }
  fmt::print("  {:<31}{:>7.2f}\n", "geometric mean",
             std::exp(logs / static_cast<double>(probes.size())));
}

}  // namespace bench
