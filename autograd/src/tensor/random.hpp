#pragma once

#include "spool/autograd/random.hpp"

namespace spool {

inline thread_local constinit Generator* scoped_generator = nullptr;
/// Called before this thread's generator is handed out, so that draws can be kept in order.
inline thread_local void (*before_draw)() = nullptr;

}  // namespace spool
