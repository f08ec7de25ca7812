#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace spool {

/// How many threads a kernel called from here can use: 1 inside another kernel's task.
int64_t available_threads();

/// Runs `task(0)` … `task(count - 1)`, on whichever threads are free. Results must not depend on
/// which thread runs a task, or when.
void run_tasks(int64_t count, const std::function<void(int64_t)>& task);

/// Roughly the operations that it takes for a second thread to pay.
inline constexpr int64_t work_per_thread = 32'768;

/// The same, but on the calling thread unless the tasks' `work` in all is worth sharing.
inline void run_tasks(int64_t count, int64_t work, const std::function<void(int64_t)>& task) {
  if (work >= 2 * work_per_thread) return run_tasks(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

/// Runs `body(begin, end)` over parts of `[0, count)`, where one item takes about `cost`
/// operations.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  const int64_t worthwhile = std::min(count, count * cost / work_per_thread);
  const int64_t parts = worthwhile < 2 ? 1 : std::min(worthwhile, available_threads());
  if (parts == 1) {
    body(int64_t{0}, count);
    return;
  }
  run_tasks(parts, [&](int64_t part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace spool
