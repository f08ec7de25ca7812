#include "spool/autograd/warning.hpp"

#include <fmt/core.h>

#include <mutex>
#include <set>
#include <utility>

namespace spool {
namespace {

struct Warnings {
  /// Recursive, because a handler may run code that warns.
  std::recursive_mutex mutex;
  WarningHandler handler;
  std::set<std::string> given;
};

Warnings& warnings() {
  static Warnings* const instance = new Warnings;  // never destroyed: a destructor may warn
  return *instance;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::scoped_lock lock(warnings().mutex);
  warnings().given.clear();
  return std::exchange(warnings().handler, std::move(handler));
}

void warn_once(const std::string& message) {
  const std::scoped_lock lock(warnings().mutex);
  if (!warnings().given.insert(message).second) return;
  const WarningHandler handler = warnings().handler;  // a copy, so that it can replace itself
  try {
    handler ? handler(message) : fmt::print(stderr, "spool: warning: {}\n", message);
  } catch (...) {
    warnings().given.erase(message);
    throw;
  }
}

}  // namespace spool
