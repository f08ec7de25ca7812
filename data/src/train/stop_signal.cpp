#include <array>
#include <csignal>
#include <mutex>

#include "loading/stop_request.hpp"
#include "spool/data/stopping.hpp"

namespace spool::data {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM};

std::mutex handlers_mutex;
int listeners = 0;
std::array<struct sigaction, stop_signals.size()> earlier_handlers;

}  // namespace

StopSignal::StopSignal() {
  const std::lock_guard lock(handlers_mutex);
  if (listeners++ > 0) return;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (size_t i = 0; i < stop_signals.size(); ++i)
    sigaction(stop_signals[i], &action, &earlier_handlers[i]);
}

StopSignal::~StopSignal() {
  const std::lock_guard lock(handlers_mutex);
  if (--listeners > 0) return;
  for (size_t i = 0; i < stop_signals.size(); ++i)
    sigaction(stop_signals[i], &earlier_handlers[i], nullptr);
  stop_requested = false;
}

bool StopSignal::requested() const { return stop_requested; }

}  // namespace spool::data
