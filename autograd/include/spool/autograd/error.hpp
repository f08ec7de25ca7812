#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace spool {

/// What every misuse throws. The message names the op, the rule and the actual values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// `data::printable`.
std::string printable(std::string_view text);

/// An argument of `fail` whose line breaks are spool's own. What it quotes is printable already.
struct Lines {
  std::string_view text;
};

template <class T>
decltype(auto) shown(const T& argument) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return printable(argument);
  } else if constexpr (std::is_same_v<T, Lines>) {
    return std::string_view(argument.text);
  } else {
    return argument;
  }
}

template <class... Args>
std::string formatted(fmt::string_view message, const Args&... args) {
  return fmt::vformat(message, fmt::make_format_args(args...));
}

template <class... Args>
using Message = fmt::format_string<
    const std::remove_reference_t<decltype(shown(std::declval<const Args&>()))>&...>;

}  // namespace detail

/// Throws an Error with a formatted message. Text among the arguments is made safe for a terminal.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(detail::Message<Args...> message,
                                                 const Args&... args) {
  throw Error(detail::formatted(fmt::string_view(message), detail::shown(args)...));
}

/// The same, unless `condition` holds.
template <class... Args>
void require(bool condition, detail::Message<Args...> message, const Args&... args) {
  if (!condition) spool::fail<Args...>(message, args...);
}

}  // namespace spool
