#include "forms.hpp"

#include <algorithm>
#include <cmath>

namespace bench {

using namespace spool;

std::vector<int64_t> uneven(int64_t count, int64_t low, int64_t high) {
  std::vector<int64_t> lengths(count);
  for (int64_t i = 0; i < count; ++i) lengths[i] = low + 37 * i % (high - low + 1);
  return lengths;
}

Timed timed(const Form& form) {
  const auto step = [&form] { form.loss().backward(); };
  const int repeats = std::max(1, static_cast<int>(0.05 / std::min(seconds(step), seconds(step))));
  return [=] { return seconds(step, repeats); };
}

void require_same_loss(const std::string& work, const std::string& form, double loss,
                       double expected) {
  require(std::abs(loss - expected) <= 1e-3 * std::max(1.0, std::abs(expected)),
          "{}: the loss is {} for {}, but should be {}", work, loss, form, expected);
}

void compare_forms(const Options& options, const std::string& work, const std::vector<Form>& forms,
                   const std::string& yardstick_name, const Timed& yardstick,
                   std::optional<double> loss) {
  std::vector<Timed> sides;
  for (const Form& form : forms) {
    if (loss) require_same_loss(work, form.name, form.loss().item(), *loss);
    sides.push_back(timed(form));
  }
  if (yardstick) sides.push_back(yardstick);
  const std::vector<Series> times = in_turns(sides, options.rounds);
  fmt::print("{}\n", work);
  if (yardstick) fmt::print("  {:<20}{:>8.2f} ms\n", yardstick_name, 1e3 * times.back().median());
  for (size_t i = 0; i < forms.size(); ++i) {
    fmt::print("  {:<20}{:>8.2f} ms", forms[i].name, 1e3 * times[i].median());
    const Series ratios = times.back() / times[i];
    if (!yardstick) {
      fmt::print("   (no {}; see --help)\n", yardstick_name);
      continue;
    }
    fmt::print("{:>7.2f}  ({:.2f} to {:.2f})\n", ratios.median(), ratios.quantile(0.25),
               ratios.quantile(0.75));
  }
}

std::vector<Tensor> random_sequences(int64_t width, const std::vector<int64_t>& lengths) {
  std::vector<Tensor> sequences;
  sequences.reserve(lengths.size());
  for (const int64_t length : lengths) sequences.push_back(randn({length, width}).requires_grad_());
  return sequences;
}

}  // namespace bench
