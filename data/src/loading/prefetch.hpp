#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <thread>

#include "spool/data/epochs.hpp"

namespace spool::data::detail {

/// Runs jobs on worker threads, and hands their results over in the jobs' order.
class Prefetcher {
 public:
  /// `take_job` is called by one thread at a time. At most `depth` jobs are taken and not handed
  /// over.
  Prefetcher(std::function<Job()> take_job, int64_t workers, int64_t depth);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { stop(); }

  /// Null at the end. Throws what the job threw.
  AnyBatch next();

 private:
  struct Outcome {
    AnyBatch batch;
    std::exception_ptr error;
  };

  void work();
  void stop();

  std::function<Job()> take_job_;
  int64_t depth_;
  /// Held while a job is taken, which for a stream is slow. It guards the two members after it.
  std::mutex taking_;
  int64_t taken_ = 0;
  bool exhausted_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int64_t, Outcome> ready_;
  int64_t handed_over_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace spool::data::detail
