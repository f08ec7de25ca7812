// `batched` runs the samples in order, with their ops put off. If they are independent, one that
// needs a value stops and the next goes on, until all have stopped or ended. Then their work is
// run.
#include "spool/autograd/batched.hpp"

#include <list>

#include "batching/fiber.hpp"
#include "batching/region.hpp"
#include "tensor/random.hpp"
#include "writes/writes.hpp"

namespace spool {
namespace batching {
namespace {

/// What the scopes of one sample have set.
struct Scopes {
  void swap_with_thread() {
    std::swap(sample_modes, modes);
    std::swap(generator, scoped_generator);
    std::swap(log, write_log);
    std::swap(draws, draw_log);
    std::swap(scheduler, Scheduler::innermost);
  }

  detail::Modes sample_modes = modes;
  Generator* generator = scoped_generator;
  WriteLog* log = write_log;
  DrawLog* draws = draw_log;
  Scheduler* scheduler = Scheduler::innermost;
};

class Turns {
 public:
  Turns(Region& region, size_t count, const std::function<void(size_t)>& run_one)
      : region_(region), count_(count), run_one_(run_one) {
    region_.wait = [this](const char* reader) { wait(reader); };
  }
  Turns(const Turns&) = delete;
  ~Turns() { region_.wait = nullptr; }

  void run() {
    while (may_start() || !workers_.empty()) {
      while (may_start() && add_worker()) resume(std::prev(workers_.end()));
      if (workers_.empty()) {
        if (may_start()) run_next();  // there is no room for even one more stack
        continue;
      }
      attempt(0, [&] { region_.flush(reader_); });
      for (auto worker = workers_.begin(); worker != workers_.end();) resume(worker++);
    }
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static constexpr size_t most_stopped = 256;

  struct Worker {
    explicit Worker(std::function<void()> body) : fiber(std::move(body)) {}
    Fiber fiber;
    Scopes scopes;
  };

  bool may_start() const { return next_ < count_ && !error_; }

  bool add_worker() {
    if (workers_.size() == most_stopped) return false;
    try {
      workers_.emplace_back([this] {
        while (may_start()) run_next();
      });
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  void run_next() {
    const size_t sample = next_++;
    region_.sample = static_cast<Id>(sample);
    attempt(sample, [&] { run_one_(sample); });
  }

  /// Keeps the exception that a plain loop would have met first.
  template <class F>
  void attempt(size_t sample, const F& f) {
    try {
      f();
    } catch (...) {
      if (sample < failed_sample_) error_ = std::current_exception();
      failed_sample_ = std::min(failed_sample_, sample);
    }
  }

  void resume(std::list<Worker>::iterator worker) {
    current_ = &*worker;
    worker->scopes.swap_with_thread();
    worker->fiber.resume();
    worker->scopes.swap_with_thread();
    current_ = nullptr;
    if (worker->fiber.ended()) workers_.erase(worker);
  }

  void wait(const char* reader) {
    const bool handles_exception =
        std::current_exception() != handled_ || std::uncaught_exceptions() != uncaught_;
    if (current_ == nullptr || handles_exception) return region_.flush(reader);
    reader_ = reader;
    const Id sample = region_.sample;
    current_->fiber.suspend();
    region_.sample = sample;
  }

  Region& region_;
  size_t count_;
  const std::function<void(size_t)>& run_one_;
  const std::exception_ptr handled_ = std::current_exception();
  const int uncaught_ = std::uncaught_exceptions();
  size_t next_ = 0;
  std::list<Worker> workers_;
  Worker* current_ = nullptr;
  const char* reader_ = nullptr;
  size_t failed_sample_ = SIZE_MAX;
  std::exception_ptr error_;
};

}  // namespace
}  // namespace batching

void detail::run_batched(size_t count, const BatchedOptions& options,
                         const std::function<void(size_t)>& run_one) {
  const Generator seeds(options.independent ? current_generator().next() : 0);
  const std::function<void(size_t)> with_own_generator = [&](size_t i) {
    const GeneratorScope own(seeds.fork(i));
    run_one(i);
  };
  batching::run_together("batched", [&](batching::Region* region) {
    if (options.independent && region != nullptr)
      return batching::Turns(*region, count, with_own_generator).run();
    for (size_t i = 0; i < count; ++i) {
      if (region != nullptr) {
        region->sample = static_cast<batching::Id>(i);
        region->has_more_samples = i + 1 < count;
      }
      (options.independent ? with_own_generator : run_one)(i);
    }
  });
}

}  // namespace spool
