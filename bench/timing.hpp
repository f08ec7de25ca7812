#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

inline double seconds(const std::function<void()>& f) {
  const auto start = std::chrono::steady_clock::now();
  f();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// The median of `a() / b()`. They take turns, so that a noisy moment falls on both.
inline double median_ratio(const std::function<double()>& a, const std::function<double()>& b,
                           int rounds = 15) {
  std::vector<double> ratios(rounds);
  for (double& ratio : ratios) ratio = a() / b();
  return median(ratios);
}

}  // namespace bench
