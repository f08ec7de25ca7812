#include "tokenizer/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tokenizer/unicode.hpp"

namespace spool::data {
namespace {

// Hugging Face's tokenizers knows Unicode 16, and PCRE2 may know only 14. These came in between.
constexpr auto new_letters = std::to_array<CodeRange>(
    {{0x1C89, 0x1C8A},   {0xA7CB, 0xA7CD},   {0xA7DA, 0xA7DC},   {0x105C0, 0x105F3},
     {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x1123F, 0x11240},
     {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5},
     {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
     {0x11F02, 0x11F02}, {0x11F04, 0x11F10}, {0x11F12, 0x11F33}, {0x1342F, 0x1342F},
     {0x13441, 0x13446}, {0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C},
     {0x18CFF, 0x18CFF}, {0x1B132, 0x1B132}, {0x1B155, 0x1B155}, {0x1DF25, 0x1DF2A},
     {0x1E030, 0x1E06D}, {0x1E4D0, 0x1E4EB}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
     {0x2B739, 0x2B739}, {0x2EBF0, 0x2EE5D}, {0x31350, 0x323AF}});
constexpr auto new_numbers = std::to_array<CodeRange>({{0x10D40, 0x10D49},
                                                       {0x116D0, 0x116E3},
                                                       {0x11BF0, 0x11BF9},
                                                       {0x11F50, 0x11F59},
                                                       {0x16130, 0x16139},
                                                       {0x16D70, 0x16D79},
                                                       {0x1CCF0, 0x1CCF9},
                                                       {0x1D2C0, 0x1D2D3},
                                                       {0x1E4F0, 0x1E4F9},
                                                       {0x1E5F1, 0x1E5FA}});

/// `text`, with a character of the same kind and size in place of each that PCRE2 would misjudge.
std::string as_pcre2_knows_it(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0xE0; }))
    return std::string(text);
  std::string known;
  while (!text.empty()) {
    Code code = take_code(text);
    if (is_in(new_letters, code)) code = code < 0x10000 ? 0x1200 : 0x10000;
    if (is_in(new_numbers, code)) code = 0x1D7CE;
    append_code(known, code == 0x180E ? 0x2060 : code);  // which only PCRE2 takes for a space
  }
  return known;
}

std::string pcre2_message(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

Pattern::Pattern(const std::string& expression) {
  int error = 0;
  PCRE2_SIZE at = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                            &error, &at, nullptr),
              pcre2_code_free);
  if (!code_) fail("the tokenizer's pattern {} is wrong: {}", expression, pcre2_message(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // without that, matching is only slower
}

Pattern Pattern::gpt2() {
  return Pattern(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
}

std::vector<std::string_view> Pattern::cut(std::string_view text) const {
  const std::string known = as_pcre2_knows_it(text);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> parts;
  for (size_t done = 0; done < text.size();) {
    const int found =
        pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(known.data()), known.size(), done,
                    PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (found < PCRE2_ERROR_NOMATCH)
      fail("Tokenizer: its pattern failed on this text: {}", pcre2_message(found));
    const PCRE2_SIZE* const ends = pcre2_get_ovector_pointer(match.get());
    for (const size_t end : {found < 0 ? text.size() : ends[0], found < 0 ? 0 : ends[1]}) {
      if (end <= done) continue;
      parts.push_back(text.substr(done, end - done));
      done = end;
    }
  }
  return parts;
}

}  // namespace spool::data
