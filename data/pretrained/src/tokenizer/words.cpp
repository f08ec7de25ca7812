#include "tokenizer/words.hpp"

#include <utility>

#include "tokenizer/unicode.hpp"

namespace spool::data {
namespace {

constexpr auto cjk = std::to_array<CodeRange>({{0x3400, 0x4DBF},
                                               {0x4E00, 0x9FFF},
                                               {0xF900, 0xFAFF},
                                               {0x20000, 0x2A6DF},
                                               {0x2A700, 0x2B81F},
                                               {0x2B920, 0x2CEAF},
                                               {0x2F800, 0x2FA1F}});

/// transformers' tokenizers have older Unicode tables, and take all of these for plain letters.
constexpr auto newer_than_tokenizers = std::to_array<CodeRange>(
    {{0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},     {0x9FD, 0x9FE},
     {0xA76, 0xA76},     {0xAFA, 0xAFF},     {0xB55, 0xB55},     {0xC04, 0xC3C},
     {0xC77, 0xC77},     {0xC84, 0xC84},     {0xD00, 0xD00},     {0xD3B, 0xD3C},
     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},     {0x180F, 0x1886},
     {0x1ABF, 0x1ACE},   {0x1B7D, 0x1B7E},   {0x1DF6, 0x1DFB},   {0x2E43, 0x2E5D},
     {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},
     {0x10D24, 0x10F89}, {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111CF, 0x111CF},
     {0x1123E, 0x11241}, {0x1133B, 0x1133B}, {0x11438, 0x1145E}, {0x11660, 0x1166C},
     {0x116B9, 0x116B9}, {0x1182F, 0x11FFF}, {0x12FF1, 0x13455}, {0x16E97, 0x16F4F},
     {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E4EF}, {0x1E944, 0x1E95F}});

enum class Role : uint8_t { Letter, Space, Control, Accent, Punctuation };

Role role_of(Code code) {
  if (code == '\t' || code == '\n' || code == '\r') return Role::Space;
  if (code > ' ' && code < 0x7F) {
    const bool is_letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    return is_letter || (code >= '0' && code <= '9') ? Role::Letter : Role::Punctuation;
  }
  if (is_in(newer_than_tokenizers, code)) return Role::Letter;
  if (code == 0x166D || code == 0x111C9) return Role::Punctuation;  // as they were in those tables
  if (code == 0x1734) return Role::Accent;
  const utf8proc_category_t category = utf8proc_category(code);
  if (code == 0xFFFD || category >= UTF8PROC_CATEGORY_CC) return Role::Control;
  if (category >= UTF8PROC_CATEGORY_ZS) return Role::Space;
  if (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO)
    return Role::Punctuation;
  return category == UTF8PROC_CATEGORY_MN ? Role::Accent : Role::Letter;
}

}  // namespace

Normalized bert_normalized(std::string_view text, const WordRules& rules) {
  const size_t size = text.size();
  std::string clean;
  std::vector<size_t> origins;
  for (size_t origin = 0; !text.empty(); origins.resize(clean.size(), origin)) {
    origin = size - text.size();
    const Code code = take_code(text);
    const Role role = role_of(code);
    if (role == Role::Space) clean += ' ';
    if (role == Role::Space || role == Role::Control) continue;
    const bool stands_alone = rules.split_cjk && is_in(cjk, code);
    if (stands_alone) clean += ' ';
    std::array<Code, 8> parts{code};
    utf8proc_ssize_t count = 1;
    if (rules.strip_accents && !is_in(newer_than_tokenizers, code))
      count =
          utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const Code part : std::span(parts.data(), count)) {
      if (rules.strip_accents && role_of(part) == Role::Accent) continue;
      append_code(clean, rules.lowercase ? utf8proc_tolower(part) : part);
      if (rules.lowercase && part == U'İ') clean += "\u0307";  // the one letter that lowers to two
    }
    if (stands_alone) clean += ' ';
  }
  return {std::move(clean), std::move(origins)};
}

std::vector<std::string_view> bert_words(std::string_view normalized) {
  std::vector<std::string_view> words;
  for (bool in_word = false; !normalized.empty();) {
    const char* const start = normalized.data();
    const Role role = role_of(take_code(normalized));
    const bool continues = std::exchange(in_word, role != Role::Space && role != Role::Punctuation);
    if (role == Role::Space) continue;
    if (!continues || !in_word) words.emplace_back(start, 0);
    words.back() = {words.back().data(), normalized.data()};
  }
  return words;
}

}  // namespace spool::data
