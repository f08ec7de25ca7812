#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace spool {

/// What every misuse throws. The message names the op, the rule and the actual values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Args&...> message,
                                                 const Args&... args) {
  throw Error(fmt::format(message, args...));
}

/// Throws an Error with a formatted message unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) spool::fail<Args...>(message, args...);
}

}  // namespace spool
