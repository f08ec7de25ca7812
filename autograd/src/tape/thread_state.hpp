#pragma once

namespace spool {

inline thread_local bool grad_enabled = true;

}  // namespace spool
