#include "deferred/fiber.hpp"

#include <cxxabi.h>
#include <sys/mman.h>

#include <utility>

#include "kernels/poison.hpp"
#include "spool/autograd/error.hpp"

// Null unless AddressSanitizer is linked in, which must be told of every change of stack.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, size_t*);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace spool::deferred {
namespace {

/// As much as a main thread has. Only the pages that are touched cost memory.
constexpr size_t stack_bytes = size_t{8} << 20;
constexpr size_t guard_bytes = size_t{64} << 10;

thread_local Fiber* starting = nullptr;

void leaving(void** state, const void* to, size_t bytes) {
  if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(state, to, bytes);
}

void arrived(void* state, const void** from, size_t* bytes) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(state, from, bytes);
}

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      stack_(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  require(stack_ != MAP_FAILED, "batched: out of memory for a sample's stack of {} bytes",
          stack_bytes);
  mprotect(stack_, guard_bytes, PROT_NONE);
  getcontext(&inside_);
  inside_.uc_stack = {.ss_sp = stack_, .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&inside_, start, 0);
}

Fiber::~Fiber() {
  ASAN_UNPOISON_MEMORY_REGION(stack_, stack_bytes);
  munmap(stack_, stack_bytes);
}

void Fiber::resume() {
  auto& in_force = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  std::swap(in_force, exceptions_);
  starting = this;
  void* state = nullptr;
  leaving(&state, stack_, stack_bytes);
  swapcontext(&outside_, &inside_);
  arrived(state, nullptr, nullptr);
  std::swap(in_force, exceptions_);
}

void Fiber::suspend() {
  void* state = nullptr;
  leaving(ended_ ? nullptr : &state, outer_stack_, outer_stack_bytes_);
  swapcontext(&inside_, &outside_);
  arrived(state, &outer_stack_, &outer_stack_bytes_);
}

void Fiber::start() {
  Fiber& fiber = *starting;
  arrived(nullptr, &fiber.outer_stack_, &fiber.outer_stack_bytes_);
  fiber.body_();
  fiber.ended_ = true;
  fiber.suspend();
}

}  // namespace spool::deferred
