#pragma once

#include <mutex>

namespace spool {

/// Guards what the whole process shares. `fork()` waits for it, so a child finds it free and all
/// that it guards whole. Hold it briefly, and take no other lock meanwhile.
std::mutex& process_mutex();

}  // namespace spool
