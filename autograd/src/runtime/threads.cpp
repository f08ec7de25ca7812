// A small pool in place of OpenMP, whose idle threads spin for long enough to starve another
// process, and whose barriers wait for threads that the system has put to sleep.
#include "runtime/threads.hpp"

#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/fork.hpp"
#include "runtime/limits.hpp"
#include "spool/autograd/error.hpp"
#include "spool/autograd/runtime.hpp"

namespace spool {
namespace {

thread_local bool inside_task = false;

constexpr int64_t most_threads = 1024;
std::atomic<int64_t> thread_count = 0;  // until it is set or first read

/// Threads claim tasks one at a time, so the caller never waits for a worker that has not begun.
class Job {
 public:
  Job(int64_t count, const std::function<void(int64_t)>& task) : task_(task), count_(count) {
    std::fegetenv(&environment_);
  }

  /// Any thread may claim a task, so each must round as the caller does, subnormal numbers
  /// included.
  void adopt_rounding() const { std::fesetenv(&environment_); }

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
  std::fenv_t environment_{};
  std::atomic<int64_t> claimed_ = 0;
  std::atomic<int64_t> finished_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class ThreadPool {
 public:
  void offer(std::shared_ptr<Job> job, int64_t helpers) {
    {
      const std::scoped_lock lock(mutex_);
      hire(helpers);
      job_ = std::move(job);
      helpers_ = helpers;
    }
    // After the unlock, so that polling workers find the mutex free. A sleeper waits on `job_`.
    ++offers_;
    offered_.notify_all();
  }

 private:
  void hire(int64_t helpers) {
    if (workers_ >= helpers) return;
    // A thread maps a stack and a heap of its own. Together they get half of any limit on memory.
    constexpr size_t thread_bytes = size_t{8 + 64} << 20;
    if (const auto limit = memory_limit())
      helpers = std::min(helpers, static_cast<int64_t>(*limit / 2 / thread_bytes));
    try {
      for (; workers_ < helpers; ++workers_)
        std::thread(&ThreadPool::work, this, workers_).detach();
    } catch (const std::system_error&) {
      return;  // the system has no more threads to give, so those that there are claim every task
    }
  }

  [[noreturn]] void work(int64_t id) {
    std::shared_ptr<Job> job;
    while (true) {
      std::unique_lock lock(mutex_);
      offered_.wait(lock, [&] { return job_ != job && id < helpers_; });
      job = job_;
      const uint64_t seen = offers_;
      lock.unlock();
      job->adopt_rounding();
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

ThreadPool* current_pool = nullptr;  // never destroyed: its workers last as long as the process

/// A child has none of the workers, and they may have held the pool's lock.
[[maybe_unused]] const int abandoned_in_child =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

ThreadPool& thread_pool() {
  const std::scoped_lock lock(process_mutex());
  if (current_pool == nullptr) current_pool = new ThreadPool;
  return *current_pool;
}

}  // namespace

int64_t available_threads() { return inside_task ? 1 : get_num_threads(); }

void run_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  const int64_t helpers = std::min(count, available_threads()) - 1;
  if (helpers <= 0) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  const auto job = std::make_shared<Job>(count, task);
  thread_pool().offer(job, helpers);
  job->help();
  job->wait();
}

void set_num_threads(int64_t count) {
  require(count >= 1 && count <= most_threads, "set_num_threads: expected 1 to {} threads, got {}",
          most_threads, count);
  thread_count = count;
}

int64_t get_num_threads() {
  if (int64_t unset = 0; thread_count == unset) {
    thread_count.compare_exchange_strong(unset, std::min(default_threads(), most_threads));
  }
  return thread_count;
}

}  // namespace spool
