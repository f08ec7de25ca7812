#include "batching/fiber.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "runtime/poison.hpp"

// Null unless AddressSanitizer is linked in, which must be told of every change of stack.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, size_t*);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace spool::batching {
namespace {

/// As much as the main thread may have, up to 1 GB. Only the pages that are touched cost memory.
size_t stack_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return std::min<size_t>(limit.rlim_cur, size_t{1} << 30);
}

void leaving(void** state, const void* to, size_t bytes) {
  if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(state, to, bytes);
}

void arrived(void* state, const void** from, size_t* bytes) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(state, from, bytes);
}

}  // namespace

Fiber::Fiber(std::function<void()> body) {
  namespace context = boost::context;
  context::protected_fixedsize_stack allocator(stack_bytes());
  const context::stack_context stack = allocator.allocate();
  own_stack_ = {static_cast<char*>(stack.sp) - stack.size, stack.size};
  ASAN_UNPOISON_MEMORY_REGION(own_stack_.bottom, own_stack_.bytes);
  inside_ = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack),
                           allocator, [this, body = std::move(body)](context::fiber&& caller) {
                             arrived(nullptr, &outer_stack_.bottom, &outer_stack_.bytes);
                             outside_ = std::move(caller);
                             body();
                             leaving(nullptr, outer_stack_.bottom, outer_stack_.bytes);
                             return std::move(outside_);
                           });
}

void Fiber::resume() {
  void* state = nullptr;
  leaving(&state, own_stack_.bottom, own_stack_.bytes);
  inside_ = std::move(inside_).resume();
  arrived(state, nullptr, nullptr);
}

void Fiber::suspend() {
  void* state = nullptr;
  leaving(&state, outer_stack_.bottom, outer_stack_.bytes);
  outside_ = std::move(outside_).resume();
  arrived(state, &outer_stack_.bottom, &outer_stack_.bytes);
}

}  // namespace spool::batching
