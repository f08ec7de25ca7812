#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "spool/autograd/error.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

constexpr const char* not_utf8 = "the text is not UTF-8";

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Calls `f(code point, its bytes)` on each. Returns false at the first invalid one.
template <class F>
bool for_each_character(std::string_view text, const F& f) {
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
    if (size < 0) return false;
    f(code, text.substr(0, size));
    text.remove_prefix(size);
  }
  return true;
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

/// The steps of `utf8proc_map`, whose own ordering of a run of accents takes quadratic time.
std::string compose(std::string_view text, int extra_options) {
  const auto options =
      static_cast<utf8proc_option_t>(extra_options | UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  std::vector<utf8proc_int32_t> codes;
  std::array<utf8proc_int32_t, 32> parts{};  // Unicode's longest decomposition has 18
  const auto decompose = [&](utf8proc_int32_t code, std::string_view /*bytes*/) {
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
    require(count >= 0 && count <= std::ssize(parts), "cannot normalize U+{:04X}", code);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  };
  codes.reserve(text.size() + 1);
  require(for_each_character(text, decompose), not_utf8);

  for (auto run = codes.begin(); run != codes.end();) {
    const auto end =
        std::find_if(run + 1, codes.end(), [](auto code) { return combining_class(code) == 0; });
    if (end - run > 1) {
      std::multimap<int, utf8proc_int32_t> ordered;  // those of one class keep their order
      for (const auto code : std::span(run, end)) ordered.emplace(combining_class(code), code);
      for (const auto& [rank, code] : ordered) *run++ = code;
    }
    run = end;
  }
  codes.push_back(0);  // room for the NUL that it writes
  const utf8proc_ssize_t size = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, options);
  return {reinterpret_cast<const char*>(codes.data()), static_cast<size_t>(size)};
}

bool is_space(utf8proc_int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

}  // namespace

bool is_utf8(std::string_view text) {
  return text.find('\0') == std::string_view::npos && for_each_character(text, [](auto...) {});
}

std::string normalize(std::string_view text) { return compose(text, 0); }

std::string fold_case(std::string_view text) {
  return compose(text, UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_COMPAT);
}

std::string trim(std::string_view text) {
  const char* first = nullptr;
  const char* last = nullptr;
  const bool valid = for_each_character(text, [&](utf8proc_int32_t code, std::string_view bytes) {
    if (is_space(code)) return;
    if (first == nullptr) first = bytes.data();
    last = bytes.data() + bytes.size();
  });
  require(valid, not_utf8);
  return first == nullptr ? "" : std::string(first, last);
}

std::string collapse_spaces(std::string_view text) {
  std::string result;
  for_each_character(trim(text), [&](utf8proc_int32_t code, std::string_view bytes) {
    if (!is_space(code)) {
      result += bytes;
    } else if (!result.ends_with(' ')) {
      result += ' ';
    }
  });
  return result;
}

std::string printable(std::string_view text) { return spool::detail::printable(text); }

std::vector<std::string> characters(std::string_view text) {
  std::vector<std::string> result;
  require(for_each_character(
              text, [&](utf8proc_int32_t, std::string_view bytes) { result.emplace_back(bytes); }),
          not_utf8);
  return result;
}

}  // namespace spool::data
