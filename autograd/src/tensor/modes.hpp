#pragma once

#include <utility>

#include "spool/autograd/recorder.hpp"

namespace spool {

inline thread_local constinit detail::Modes modes;

/// While it lives, this thread has other modes.
struct ModesScope {
  explicit ModesScope(const detail::Modes& inside) : outside(std::exchange(modes, inside)) {}
  ModesScope(const ModesScope&) = delete;
  ~ModesScope() { modes = outside; }
  const detail::Modes outside;
};

}  // namespace spool
