#include <algorithm>
#include <bit>

#include "spool/autograd/error.hpp"

namespace spool {
namespace {

/// The character that `text` starts with, and its size, which is 0 if it is not UTF-8.
std::pair<uint32_t, size_t> first_character(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const auto size = static_cast<size_t>(std::countl_one(byte(0)));
  if (size == 0) return {byte(0), 1};
  if (size == 1 || size > std::min<size_t>(text.size(), 4)) return {};
  uint32_t code = byte(0) & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (byte(i) >> 6 != 2) return {};
    code = code << 6 | (byte(i) & 0x3FU);
  }
  const uint32_t least = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
  if (code < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  return {code, size};
}

/// Control characters, line separators, and marks that reorder the text after them.
bool steers_terminal(uint32_t code) {
  return (code < 0x20 && code != '\t') || (code >= 0x7F && code <= 0x9F) ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string detail::printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    if (size > 0 && !steers_terminal(code)) {
      safe += text.substr(0, size);
    } else if (size > 1) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += code == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return safe;
}

}  // namespace spool
