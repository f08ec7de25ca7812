#pragma once

#include <utility>

#include "tape/entry.hpp"

namespace spool {

/// Hides the thread's observers while it lives.
struct Unobserved {
  Observer* const hidden = std::exchange(modes.observers, nullptr);
  ~Unobserved() { modes.observers = hidden; }
};

}  // namespace spool
