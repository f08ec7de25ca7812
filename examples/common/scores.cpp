#include "common/scores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace examples {

int64_t held_out_count(double fraction, int64_t count) {
  // The margin is for products such as 0.07 × 100, which is a little over 7.
  const double wanted = std::ceil(fraction * static_cast<double>(count) - 1e-9);
  return std::min(static_cast<int64_t>(wanted), count - 1);
}

void print_test_scores(const spool::nn::ConfusionMatrix& scores, const char* things) {
  fmt::print("test accuracy {:.1f}%  macro-F1 {:.3f}  on {} {}\n", 100 * scores.accuracy(),
             scores.macro_f1(), scores.total(), things);
}

void print_test_scores(const spool::data::SpanScores& scores) {
  fmt::print("test span F1 {:.3f}  precision {:.3f}  recall {:.3f}  on {} spans\n", scores.f1(),
             scores.precision(), scores.recall(), scores.total().support);
}

}  // namespace examples
