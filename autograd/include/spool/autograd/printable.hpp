#pragma once

#include <fmt/format.h>

#include <string_view>

namespace spool::detail {

/// `fmt::format_to` would compile all of fmt 9's formatting code into each of a user's files.
inline auto put(std::string_view text, fmt::format_context& context) {
  auto out = context.out();
  for (const char letter : text) *out++ = letter;
  return out;
}

/// Lets fmt print any type that has a `to_string`.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return put(to_string(value), context);
  }
};

}  // namespace spool::detail
