// The ranks' watchdogs meet once a second, whatever the program is doing. So a rank that is only
// busy, however long, is told apart from one that cannot be reached.
#include "watchdog.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "process.hpp"
#include "spool/autograd/error.hpp"

namespace spool::mpi {
namespace {

class Watchdog {
 public:
  enum class Order : uint8_t { Watch, LeaveWithTheOthers, StopNow };

  explicit Watchdog(double timeout) : timeout_(timeout) {
    MPI_Comm_dup(MPI_COMM_WORLD, &meetings_);
    thread_ = std::thread([this] {
      while (meet()) {
        for (double rested = 0; rested < 1 && order_ == Order::Watch;) rested += nap();
      }
    });
  }

  void stop(Order order) {
    if (getpid() != process.id || !thread_.joinable()) return;
    order_ = order;
    thread_.join();
  }

 private:
  /// The seconds that it took. Time for which the whole job was suspended is no silence.
  static double nap() {
    const auto start = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const std::chrono::duration<double> slept = std::chrono::steady_clock::now() - start;
    return std::min(slept.count(), 0.25);
  }

  /// Whether there will be another meeting.
  bool meet() {
    if (order_ == Order::StopNow) return false;
    staying_ = order_ == Order::Watch ? 1 : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &staying_, 1, MPI_INT, MPI_MAX, meetings_, &request);
    for (double silence = 0; order_ != Order::StopNow; silence += nap()) {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      if (done != 0) return staying_ != 0;
      if (silence < timeout_) continue;
      std::fprintf(
          stderr,
          "mpi: rank %d has not reached the others for %g s, so the job ends; a machine or "
          "a link is down, or SPOOL_MPI_TIMEOUT is too low\n",
          process.rank, timeout_);
      std::_Exit(1);
    }
    return false;
  }

  double timeout_;
  MPI_Comm meetings_ = MPI_COMM_NULL;
  int staying_ = 1;
  std::atomic<Order> order_ = Order::Watch;
  std::thread thread_;
};

/// Never destroyed, because MPI may still hold its buffer, and a forked child has no such thread.
Watchdog* watchdog = nullptr;

/// The root's, since a launcher need not pass variables on to other machines.
double timeout_in_seconds() {
  double seconds = 60;
  if (const char* text = std::getenv("SPOOL_MPI_TIMEOUT")) {
    char* end = nullptr;
    seconds = std::strtod(text, &end);
    if (*end != '\0') seconds = 0;
  }
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  require(seconds >= 2, "mpi: SPOOL_MPI_TIMEOUT must be a number of seconds from 2 up, or inf");
  return seconds;
}

int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  watchdog->stop(Watchdog::Order::LeaveWithTheOthers);
  return MPI_SUCCESS;
}

}  // namespace

void start_watchdog() {
  watchdog = new Watchdog(timeout_in_seconds());
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  std::atexit([] { watchdog->stop(Watchdog::Order::StopNow); });
}

}  // namespace spool::mpi
