#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace spool {

/// What every misuse throws. The message names the op, the rule and the actual values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
[[noreturn]] void throw_error(fmt::string_view message, fmt::format_args args);
}

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  detail::throw_error(message, fmt::make_format_args(args...));
}

/// Throws an Error with a formatted message unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) [[unlikely]] {
    detail::throw_error(message, fmt::make_format_args(args...));
  }
}

}  // namespace spool
