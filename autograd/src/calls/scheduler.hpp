#pragma once

#include "tape/entry.hpp"
#include "tensor/modes.hpp"

namespace spool {

/// Whatever makes ops lazy while it lives. `apply` offers it each call.
class detail::Scheduler : public Promise {
 public:
  /// Gives results that have a shape but no elements yet; or returns false, and the op runs now.
  virtual bool put_off(const Op& op, Inputs inputs, Op::Results& results) = 0;
  /// Runs all that it has put off. `reason` is what needed that before the end.
  virtual void flush(const char* reason) = 0;

  /// This thread's newest, even where `modes` hides it, and the one before each.
  static inline thread_local constinit Scheduler* innermost = nullptr;
  Scheduler* const outer = innermost;

 protected:
  ~Scheduler() = default;
};
using detail::Scheduler;

/// Runs what has been put off, and puts off nothing more while it lives.
class AtOnce {
 public:
  explicit AtOnce(const char* reason) : outside_(modes.scheduler) {
    if (outside_ != nullptr) outside_->flush(reason);
    modes.scheduler = nullptr;
  }
  AtOnce(const AtOnce&) = delete;
  ~AtOnce() { modes.scheduler = outside_; }

 private:
  Scheduler* outside_;
};

/// Lets every call that should see the old elements see them.
inline void before_write(const char* op, const Storage& storage) {
  for (Scheduler* at = Scheduler::innermost; at != nullptr && storage.awaited; at = at->outer)
    at->flush(op);
}

}  // namespace spool
