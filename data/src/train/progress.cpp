#include "spool/data/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "spool/autograd/error.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

constexpr double redraw_seconds = 0.05;
constexpr int64_t bar_width = 20;

double seconds_since(std::chrono::steady_clock::time_point then) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - then).count();
}

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// A line that wraps cannot be redrawn, so it is cut short, between characters.
std::string fit_to_terminal(std::string line, std::FILE* file) {
  winsize size{};
  if (ioctl(fileno(file), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || line.size() < size.ws_col)
    return line;
  size_t end = size.ws_col - 1;
  while (end > 0 && (line[end] & 0xC0) == 0x80) --end;
  return line.erase(end);
}

}  // namespace

ProgressBar::ProgressBar(const std::string& label, const ProgressBarOptions& options)
    : label_(printable(label)),
      options_(options),
      redraws_(!options.plain && options.file != nullptr && isatty(fileno(options.file)) != 0),
      exceptions_(std::uncaught_exceptions()) {
  require(options.file != nullptr, "ProgressBar: the file is null");
  require(options.initial >= 0 && options.total.value_or(0) >= 0,
          "ProgressBar: total and initial must not be negative");
  restart();
}

ProgressBar::~ProgressBar() {
  if (std::uncaught_exceptions() == exceptions_) finish();
  if (!finished_) print("");
}

void ProgressBar::restart() {
  total_ = options_.total.value_or(0);
  initial_ = options_.initial;
  steps_ = 0;
  for (Shown& value : shown_) value.stale = true;
  finished_ = false;
  start_ = drawn_ = Clock::now();
}

void ProgressBar::update(int64_t steps) {
  require(steps >= 0, "ProgressBar::update: steps must not be negative, got {}", steps);
  steps_ += steps;
  if (finished_ || seconds_since(drawn_) < (redraws_ ? redraw_seconds : options_.log_seconds))
    return;
  drawn_ = Clock::now();
  print(redraws_ ? fit_to_terminal(status(), options_.file) : status() + "\n");
}

void ProgressBar::set(const std::string& name, double value) { shown(name) = {name, value, 1}; }

void ProgressBar::average(const std::string& name, double value) {
  Shown& mean = shown(name);
  if (mean.stale) mean = {name};
  mean.sum += value;
  ++mean.count;
}

void ProgressBar::finish(const std::optional<std::string>& summary) {
  if (std::exchange(finished_, true)) return;
  print(fmt::format("{}{}  {:.1f} s\n", label_, summary ? "  " + printable(*summary) : values(),
                    seconds_since(start_)));
}

ProgressBar::Shown& ProgressBar::shown(const std::string& name) {
  const auto found = std::ranges::find(shown_, name, &Shown::name);
  return found != shown_.end() ? *found : shown_.emplace_back(Shown{name});
}

std::string ProgressBar::values() const {
  std::string text;
  for (const auto& [name, sum, count, stale] : shown_) {
    const double value = sum / count;
    text += value != 0 && std::abs(value) < 1e-3 ? fmt::format("  {} {:.2e}", name, value)
                                                 : fmt::format("  {} {:.4f}", name, value);
  }
  return printable(text);
}

std::string ProgressBar::status() const {
  const int64_t done = initial_ + steps_;
  const double rate = static_cast<double>(steps_) / std::max(seconds_since(start_), 1e-9);
  const std::string speed =
      rate > 0 && rate < 1 ? fmt::format("{:.1f} s each", 1 / rate) : fmt::format("{:.1f}/s", rate);
  if (steps_ == 0 || done > total_)
    return fmt::format("{}  {}  {}{}", label_, done, speed, values());
  const std::string bar =
      fmt::format("[{:<{}}] ", std::string(bar_width * done / total_, '#'), bar_width);
  return fmt::format("{}  {}{}/{}  {}  {} left{}", label_, redraws_ ? bar : "", done, total_, speed,
                     clock_time(static_cast<double>(total_ - done) / rate), values());
}

/// A failure stays in `ferror`: progress is no reason to stop a run.
void ProgressBar::print(const std::string& text) const {
  std::fputs(((redraws_ ? "\r\x1b[K" : "") + text).c_str(), options_.file);
  std::fflush(options_.file);
}

}  // namespace spool::data
