#pragma once

#include <atomic>

namespace spool::data {

/// Set while the program is being asked to stop. A loop that is left then keeps its place.
inline std::atomic<bool> stop_requested = false;

}  // namespace spool::data
