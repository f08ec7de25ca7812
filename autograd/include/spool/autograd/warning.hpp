#pragma once

#include <functional>
#include <string>

namespace spool {

/// Receives each warning, on the thread that caused it. It may throw, to make warnings errors.
using WarningHandler = std::function<void(const std::string& message)>;

/// Replaces the handler for the whole process, and returns the one before. An empty one means the
/// default, which writes to standard error. The new handler hears of every cause afresh.
WarningHandler set_warning_handler(WarningHandler handler);

/// Reports something that is legal, but almost surely a mistake. The message is the cause: one that
/// the handler has already taken without throwing is dropped.
void warn_once(const std::string& message);

}  // namespace spool
