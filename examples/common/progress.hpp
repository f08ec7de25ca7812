#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace examples {

/// Whether standard output is one.
bool is_terminal();

/// A bar for one epoch on a terminal. In a pipe it prints only the closing line.
class Progress {
 public:
  Progress(std::string label, int64_t steps, bool on_terminal = is_terminal());

  void step(int64_t done, double loss);
  /// Replaces the bar with "label  summary  seconds".
  void finish(const std::string& summary) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  int64_t steps_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace examples
