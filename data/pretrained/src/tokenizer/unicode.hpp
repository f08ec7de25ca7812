#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "spool/autograd/error.hpp"

namespace spool::data {

using Code = utf8proc_int32_t;
using CodeRange = std::pair<Code, Code>;

inline bool is_in(std::span<const CodeRange> ranges, Code code) {
  const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::second);
  return range != ranges.end() && range->first <= code;
}

inline bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}

/// The size of the first character, which goes into `code`; or below 0, if that is not UTF-8.
inline int64_t read_code(std::string_view text, Code& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &code);
}

/// Takes the first character off `text`.
inline Code take_code(std::string_view& text) {
  Code code = 0;
  const int64_t size = read_code(text, code);
  require(size > 0, "Tokenizer: the text is not UTF-8");
  text.remove_prefix(size);
  return code;
}

inline void append_code(std::string& text, Code code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(code, bytes.data());
  text.append(bytes.begin(), bytes.begin() + size);
}

}  // namespace spool::data
