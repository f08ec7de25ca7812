#include "kernels/ctc.hpp"

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/memory.hpp"

namespace spool::kernels {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == never ? a : a + std::log1p(std::exp(b - a));
}

}  // namespace

double ctc(Rows<const double> log_probs, int64_t frames, std::span<const int64_t> labels,
           Rows<double> gradient) {
  // An alignment walks through the labels with a blank around each. At a frame it stays, moves on,
  // or skips a blank between two labels that differ.
  const int64_t states = 2 * std::ssize(labels) + 1;
  const auto column = [](int64_t s) { return s % 2 == 0 ? 0 : 1 + s / 2; };
  const auto can_skip_to = [&](int64_t s) {
    return s >= 2 && s < states && s % 2 == 1 && labels[s / 2] != labels[s / 2 - 1];
  };

  // Row t: the log-probability of being in each state after t frames.
  const Scratch<double> table((frames + 1) * states, never);
  const Rows<double> alpha{table.data(), states};
  alpha[0][0] = 0;
  for (int64_t t = 0; t < frames; ++t) {
    for (int64_t s = 0; s < states; ++s) {
      double arriving = s > 0 ? log_add(alpha[t][s], alpha[t][s - 1]) : alpha[t][s];
      if (can_skip_to(s)) arriving = log_add(arriving, alpha[t][s - 2]);
      alpha[t + 1][s] = arriving + log_probs[t][column(s)];
    }
  }
  const double total =
      log_add(alpha[frames][states - 1], states > 1 ? alpha[frames][states - 2] : never);
  if (!gradient.given() || total == never) return -total;

  // The log-probability of finishing from each state, with the frames after t.
  std::vector<double> beta(states + 1, never);
  beta[states - 1] = beta[std::max<int64_t>(states - 2, 0)] = 0;
  for (int64_t t = frames - 1; t >= 0; --t) {
    for (int64_t s = 0; s < states; ++s) {
      gradient[t][column(s)] -= std::exp(alpha[t + 1][s] + beta[s] - total);
      beta[s] += log_probs[t][column(s)];
    }
    for (int64_t s = 0; s < states; ++s) {
      beta[s] = log_add(beta[s], beta[s + 1]);
      if (can_skip_to(s + 2)) beta[s] = log_add(beta[s], beta[s + 2]);
    }
  }
  return -total;
}

}  // namespace spool::kernels
