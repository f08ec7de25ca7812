#include "spool/autograd/warning.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <memory>
#include <set>

#include "runtime/fork.hpp"
#include "spool/autograd/error.hpp"

namespace spool {
namespace {

/// Guarded by the process's mutex, so no handler runs under it, or is copied or destroyed there.
struct Warnings {
  std::shared_ptr<const WarningHandler> handler = std::make_shared<WarningHandler>();
  std::set<std::string> given;
};

Warnings& warnings() {
  static Warnings* const instance = new Warnings;  // never destroyed: a destructor may warn
  return *instance;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  auto other = std::make_shared<const WarningHandler>(std::move(handler));
  {
    const std::scoped_lock lock(process_mutex());
    warnings().given.clear();
    std::swap(warnings().handler, other);
  }
  return *other;
}

void warn_once(const std::string& message) {
  std::unique_lock lock(process_mutex());
  if (!warnings().given.insert(message).second) return;
  const std::shared_ptr<const WarningHandler> handler = warnings().handler;
  lock.unlock();
  try {
    *handler
        ? (*handler)(message)
        : void(std::fprintf(stderr, "spool: warning: %s\n", detail::printable(message).c_str()));
  } catch (...) {
    const std::scoped_lock forgetting(process_mutex());
    warnings().given.erase(message);
    throw;
  }
}

}  // namespace spool
