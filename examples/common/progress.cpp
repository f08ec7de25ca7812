#include "common/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace examples {
namespace {

constexpr const char* clear_line = "\r\x1b[K";
constexpr int64_t bar_width = 30;

}  // namespace

bool is_terminal() { return isatty(STDOUT_FILENO) != 0; }

Progress::Progress(std::string label, int64_t steps, bool on_terminal)
    : label_(std::move(label)), steps_(steps), on_terminal_(on_terminal) {}

void Progress::step(int64_t done, double loss) {
  if (!on_terminal_ || Clock::now() - drawn_ < std::chrono::milliseconds(50)) return;
  drawn_ = Clock::now();
  fmt::print("{}{}  [{:<{}}] {}/{}  loss {:.3f}", clear_line, label_,
             std::string(bar_width * done / steps_, '#'), bar_width, done, steps_, loss);
  std::fflush(stdout);
}

void Progress::finish(const std::string& summary) const {
  const std::chrono::duration<double> elapsed = Clock::now() - start_;
  fmt::print("{}{}  {}  {:.1f} s\n", on_terminal_ ? clear_line : "", label_, summary,
             elapsed.count());
  std::fflush(stdout);
}

}  // namespace examples
