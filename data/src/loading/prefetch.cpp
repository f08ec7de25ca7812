#include "loading/prefetch.hpp"

#include "spool/autograd/grad_mode.hpp"

namespace spool::data::detail {

Prefetcher::Prefetcher(std::function<Job()> take_job, int64_t workers, int64_t depth)
    : take_job_(std::move(take_job)), depth_(depth) {
  try {
    while (std::ssize(workers_) < workers) {
      workers_.emplace_back([this, recording = is_grad_enabled()] {
        const GradMode mode(recording);
        work();
      });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void Prefetcher::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Prefetcher::work() {
  while (true) {
    std::unique_lock turn(taking_);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || exhausted_ || taken_ - handed_over_ < depth_; });
    if (stopping_ || exhausted_) return;
    lock.unlock();

    const int64_t number = taken_++;
    Outcome outcome;
    try {
      exhausted_ = true;  // and it stays so if taking the job throws
      const Job job = take_job_();
      exhausted_ = !job;
      turn.unlock();
      if (job) outcome.batch = job();
    } catch (...) {
      outcome.error = std::current_exception();
    }
    lock.lock();
    ready_.emplace(number, std::move(outcome));
    changed_.notify_all();
  }
}

AnyBatch Prefetcher::next() {
  if (workers_.empty()) {
    const Job job = take_job_();
    return job ? job() : nullptr;
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_.contains(handed_over_); });
  const Outcome outcome = std::move(ready_.extract(handed_over_++).mapped());
  changed_.notify_all();
  if (outcome.error) std::rethrow_exception(outcome.error);
  return outcome.batch;
}

}  // namespace spool::data::detail
