#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "spool/data/dataset.hpp"

namespace spool::data {

struct ProgressBarOptions {
  /// Without it, there is a count and a rate, but no bar or time left.
  std::optional<int64_t> total{};
  /// Steps done before this bar was made. They do not count towards the rate.
  int64_t initial = 0;
  /// Whole lines with no control codes, even on a terminal.
  bool plain = false;
  /// The time between plain lines.
  double log_seconds = 30;
  std::FILE* file = stdout;
};

/// A line that is redrawn on a terminal. Anywhere else it is printed now and then, as plain text.
class ProgressBar {
 public:
  explicit ProgressBar(const std::string& label, const ProgressBarOptions& options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Finishes, or only clears the bar if an exception is passing.
  ~ProgressBar();

  /// The same elements, with an `update` after each. It takes the total from a range that has a
  /// size, and its place from a resumed loader. It borrows a variable, and owns a temporary.
  /// Each such loop starts the count, the clock and the averages afresh.
  template <class Range>
  auto over(Range&& range) & {
    restart();
    options_.initial = 0;  // those steps belong to the first loop
    if constexpr (requires { std::ssize(range); }) total_ = std::ssize(range);
    if constexpr (requires { range.batches_given(); }) initial_ = range.batches_given();
    using Kept = std::conditional_t<std::is_lvalue_reference_v<Range>,
                                    std::reference_wrapper<std::remove_reference_t<Range>>, Range>;
    return Counted<std::remove_reference_t<Range>>{detail::hold(Kept(std::forward<Range>(range))),
                                                   this};
  }
  void update(int64_t steps = 1);

  /// Shows this value under a name.
  void set(const std::string& name, double value);
  /// Shows the mean of the values given under that name.
  void average(const std::string& name, double value);

  /// Replaces the bar with "label  summary  seconds". The named values are the usual summary.
  void finish(const std::optional<std::string>& summary = {});

 private:
  using Clock = std::chrono::steady_clock;

  struct Shown {
    std::string name;
    double sum = 0;
    double count = 0;
    /// From an earlier loop: it is still shown, but the next value replaces it.
    bool stale = false;
  };

  template <class Range>
  struct Counted {
    struct Iterator {
      decltype(auto) operator*() { return *at; }
      bool operator==(const auto& end) const { return at == end; }
      void operator++() {
        bar->update();
        ++at;
      }
      decltype(std::begin(std::declval<Range&>())) at;
      ProgressBar* bar;
    };
    Iterator begin() const { return {std::begin(*range), bar}; }
    auto end() const { return std::end(*range); }

    std::shared_ptr<Range> range;
    ProgressBar* bar;
  };

  void restart();
  Shown& shown(const std::string& name);
  std::string values() const;
  std::string status() const;
  void print(const std::string& text) const;

  std::string label_;
  ProgressBarOptions options_;
  bool redraws_;
  int exceptions_;
  bool finished_ = false;
  int64_t total_ = 0;
  int64_t initial_ = 0;
  int64_t steps_ = 0;
  std::vector<Shown> shown_;
  Clock::time_point start_;
  Clock::time_point drawn_;
};

}  // namespace spool::data
