#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

/// Runs something, and gives the seconds that it took.
using Timed = std::function<double()>;

inline double seconds(const std::function<void()>& f, int repeats = 1) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) f();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

struct Series {
  double quantile(double share) const {
    std::vector<double> sorted = values;
    std::sort(sorted.begin(), sorted.end());
    return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size()))];
  }
  double median() const { return quantile(0.5); }

  /// Round by round.
  Series operator/(const Series& other) const {
    Series ratios = *this;
    for (size_t i = 0; i < values.size(); ++i) ratios.values[i] /= other.values[i];
    return ratios;
  }

  std::vector<double> values;
};

/// They take turns, so that a noisy moment falls on all of them. One round before these warms up.
inline std::vector<Series> in_turns(const std::vector<Timed>& contestants, int64_t rounds) {
  std::vector<Series> times(contestants.size());
  for (const Timed& run : contestants) run();
  for (int64_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) times[i].values.push_back(contestants[i]());
  }
  return times;
}

}  // namespace bench
