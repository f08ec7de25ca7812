// A small pool in place of OpenMP, whose idle threads spin for long enough to starve another
// process, and whose barriers wait for threads that the system has put to sleep.
#include "kernels/threads.hpp"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "spool/autograd/error.hpp"
#include "spool/autograd/runtime.hpp"

namespace spool::kernels {
namespace {

thread_local bool inside_task = false;

int64_t usable_cpus() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

std::atomic<int64_t>& thread_count() {
  static std::atomic<int64_t> count = usable_cpus();
  return count;
}

/// Threads claim tasks one at a time, so the caller never waits for a worker that has not begun.
class Job {
 public:
  Job(int64_t count, const std::function<void(int64_t)>& task) : task_(task), count_(count) {}

  void help() {
    const bool nested = std::exchange(inside_task, true);
    for (int64_t i = claimed_++; i < count_; i = claimed_++) {
      try {
        task_(i);
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      ++finished_;
    }
    inside_task = nested;
  }

  void wait() {
    while (finished_ < count_) std::this_thread::yield();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  const std::function<void(int64_t)>& task_;
  int64_t count_;
  std::atomic<int64_t> claimed_ = 0;
  std::atomic<int64_t> finished_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class Pool {
 public:
  void offer(std::shared_ptr<Job> job, int64_t helpers) {
    {
      const std::scoped_lock lock(mutex_);
      for (; workers_ < helpers; ++workers_) std::thread(&Pool::work, this, workers_).detach();
      job_ = std::move(job);
      helpers_ = helpers;
    }
    // After the unlock, so that polling workers find the mutex free. A sleeper waits on `job_`.
    ++offers_;
    offered_.notify_all();
  }

 private:
  [[noreturn]] void work(int64_t id) {
    std::shared_ptr<Job> job;
    while (true) {
      std::unique_lock lock(mutex_);
      offered_.wait(lock, [&] { return job_ != job && id < helpers_; });
      job = job_;
      const uint64_t seen = offers_;
      lock.unlock();
      job->help();
      poll(seen);
    }
  }

  /// The next kernel usually follows at once, and waking takes longer than a short kernel does.
  void poll(uint64_t seen) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
    while (offers_ == seen && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::shared_ptr<Job> job_;
  int64_t helpers_ = 0;
  int64_t workers_ = 0;
  std::atomic<uint64_t> offers_ = 0;
};

}  // namespace

int64_t available_threads() { return inside_task ? 1 : thread_count().load(); }

void run_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  const int64_t helpers = std::min(count, available_threads()) - 1;
  if (helpers <= 0) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  static Pool* const pool = new Pool;  // never destroyed: its workers last as long as the process
  const auto job = std::make_shared<Job>(count, task);
  pool->offer(job, helpers);
  job->help();
  job->wait();
}

}  // namespace spool::kernels

namespace spool {

void set_num_threads(int64_t count) {
  require(count >= 1 && count <= 1024, "set_num_threads: expected 1 to 1024 threads, got {}",
          count);
  kernels::thread_count() = count;
}

int64_t get_num_threads() { return kernels::thread_count(); }

}  // namespace spool
