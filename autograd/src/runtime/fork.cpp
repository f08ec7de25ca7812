#include "runtime/fork.hpp"

#include <pthread.h>

namespace spool {
namespace {

constinit std::mutex shared_state;

void unlock() { shared_state.unlock(); }

[[maybe_unused]] const int held_across_fork =
    pthread_atfork([] { shared_state.lock(); }, unlock, unlock);

}  // namespace

std::mutex& process_mutex() { return shared_state; }

}  // namespace spool
