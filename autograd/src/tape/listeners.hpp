#pragma once

#include "tape/entry.hpp"

namespace spool {

/// Runs the hooks on an entry's finished output gradients. If `keep` is set, also adds each to the
/// `grad()` of the leaf or retaining tensor that it belongs to.
void notify_listeners(const Entry& entry, std::span<Tensor> gradients, bool keep);

}  // namespace spool
