// `batched` runs the samples in order, with their ops put off. One that needs a value stops, and
// the next goes on, until all have stopped or ended. Then their work is run together.
#include "spool/autograd/batched.hpp"

#include <list>
#include <set>

#include "deferred/fiber.hpp"
#include "deferred/region.hpp"
#include "guards/writes.hpp"
#include "tensor/random.hpp"

namespace spool {
namespace deferred {
namespace {

/// What the scopes of one sample have set.
struct Scopes {
  void swap_with_thread() {
    std::swap(sample_modes, modes);
    std::swap(generator, scoped_generator);
    std::swap(log, write_log);
    std::swap(draws, draw_log);
    std::swap(region, innermost);
  }

  detail::Modes sample_modes = modes;
  Generator* generator = scoped_generator;
  WriteLog* log = write_log;
  DrawLog* draws = draw_log;
  detail::Region* region = innermost;
};

class Samples final : public Turns {
 public:
  static inline thread_local constinit Samples* running = nullptr;

  Samples(size_t count, const std::function<void(size_t)>& run_one)
      : count_(count), run_one_(run_one) {
    static std::atomic<uint32_t> eras = 0;
    Storage::current_era = eras.fetch_add(2) + 1;
    region_.turns = running = this;
    before_draw = [] { running->await_draw(); };
  }
  Samples(const Samples&) = delete;
  ~Samples() {
    Storage::current_era = 0;
    region_.turns = running = nullptr;
    before_draw = nullptr;
  }

  void run() {
    while (may_start() || !workers_.empty()) {
      while (may_start() && workers_.size() < most_stopped) {
        if (attempt(next_, [&] { workers_.emplace_back([this] { work(); }); }))
          resume(std::prev(workers_.end()));
      }
      if (!workers_.empty()) attempt(0, [&] { region_.flush(); });
      for (auto worker = workers_.begin(); worker != workers_.end();) resume(worker++);
    }
    if (error_) std::rethrow_exception(error_);
  }

  void await_flush() override {
    if (one_by_one_ || current_ == nullptr) return region_.flush();
    current_->fiber.suspend();
  }

  void await_turn(const char* op, const Storage* storage) override {
    if (current_ == nullptr || (storage != nullptr && storage->era == Storage::current_era)) return;
    require(next_ == current_->sample + 1,
            "{}: sample {} of batched changes what all samples share, but later ones have started, "
            "because it needed a value first. Do this after batched, or use a plain loop",
            op, current_->sample);
    one_by_one_ = true;
    await_earlier_samples();
  }

 private:
  static constexpr size_t most_stopped = 256;

  struct Worker {
    explicit Worker(std::function<void()> body) : fiber(std::move(body)) {}
    Fiber fiber;
    Scopes scopes;
    size_t sample = 0;
    bool awaits_earlier = false;
  };

  bool may_start() const {
    return next_ < count_ && !error_ && (!one_by_one_ || unfinished_.empty());
  }

  /// Keeps the exception that a plain loop would have met first.
  template <class F>
  bool attempt(size_t sample, const F& f) {
    try {
      f();
      return true;
    } catch (...) {
      if (sample < failed_sample_) error_ = std::current_exception();
      failed_sample_ = std::min(failed_sample_, sample);
      return false;
    }
  }

  void work() {
    for (Worker& self = *current_; may_start(); unfinished_.erase(self.sample)) {
      self.sample = next_++;
      attempt(self.sample, [&] {
        unfinished_.insert(self.sample);
        run_one_(self.sample);
      });
    }
  }

  void resume(std::list<Worker>::iterator worker) {
    if (worker->awaits_earlier && worker->sample != *unfinished_.begin()) return;
    current_ = &*worker;
    worker->scopes.swap_with_thread();
    worker->fiber.resume();
    worker->scopes.swap_with_thread();
    current_ = nullptr;
    if (worker->fiber.ended()) workers_.erase(worker);
  }

  void await_earlier_samples() {
    Worker& self = *current_;
    self.awaits_earlier = self.sample != *unfinished_.begin();
    if (self.awaits_earlier) self.fiber.suspend();
    self.awaits_earlier = false;
  }

  /// Draws from a generator that the samples share must come in a plain loop's order.
  void await_draw() {
    if (current_ != nullptr && scoped_generator == shared_generator_) await_earlier_samples();
  }

  size_t count_;
  const std::function<void(size_t)>& run_one_;
  detail::Region& region_ = *modes.region;
  Generator* shared_generator_ = scoped_generator;
  size_t next_ = 0;
  std::set<size_t> unfinished_;
  std::list<Worker> workers_;
  Worker* current_ = nullptr;
  /// Set once a sample has changed what they share.
  bool one_by_one_ = false;
  size_t failed_sample_ = SIZE_MAX;
  std::exception_ptr error_;
};

}  // namespace
}  // namespace deferred

void detail::run_batched(size_t count, const std::function<void(size_t)>& run_one) {
  deferred::run_together("batched", [&] {
    if (deferred::active() && deferred::Samples::running == nullptr)
      return deferred::Samples(count, run_one).run();
    for (size_t i = 0; i < count; ++i) run_one(i);
  });
}

}  // namespace spool
