#pragma once

#include <ucontext.h>

#include <functional>

namespace spool::deferred {

/// A function that runs on a stack of its own, on this thread, and can stop midway. It must have
/// ended by the time that the Fiber is destroyed.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs it until it stops or ends. The body must not throw.
  void resume();
  /// From inside: returns from `resume`.
  void suspend();
  bool ended() const { return ended_; }

 private:
  static void start();

  std::function<void()> body_;
  void* stack_;
  ucontext_t inside_{};
  ucontext_t outside_{};
  bool ended_ = false;

  /// The exceptions in flight and being handled, which the Itanium C++ ABI keeps for each thread.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  } exceptions_;

  /// For AddressSanitizer.
  const void* outer_stack_ = nullptr;
  size_t outer_stack_bytes_ = 0;
};

}  // namespace spool::deferred
