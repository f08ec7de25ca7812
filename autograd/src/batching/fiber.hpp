#pragma once

#include <boost/context/fiber.hpp>
#include <functional>

namespace spool::batching {

/// A function that runs on a stack of its own, on this thread, and can stop midway. It must have
/// ended by the time that the Fiber is destroyed.
class Fiber {
 public:
  /// Throws `std::bad_alloc` if there is no room for the stack. The body must not throw.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs it until it stops or ends.
  void resume();
  /// From inside: returns from `resume`. A thread has one record of the exceptions that it is
  /// handling, so the body must not stop while it handles one.
  void suspend();
  bool ended() const { return !inside_; }

 private:
  boost::context::fiber inside_;
  boost::context::fiber outside_;

  /// For AddressSanitizer.
  struct Stack {
    const void* bottom = nullptr;
    size_t bytes = 0;
  } own_stack_, outer_stack_;
};

}  // namespace spool::batching
