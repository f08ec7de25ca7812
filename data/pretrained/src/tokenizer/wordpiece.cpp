#include "tokenizer/wordpiece.hpp"

#include <utility>

#include "tokenizer/unicode.hpp"

namespace spool::data {

// From the left, each piece is the longest that the vocabulary has. If any part has none, the whole
// word is unknown.
std::vector<Piece> WordPiece::split(std::string_view plain) const {
  constexpr int64_t longest_word = 100;  // one with more characters is unknown
  std::vector<Piece> pieces;
  for (const std::string_view word : bert_words(plain)) {
    const size_t before = pieces.size();
    const auto offset = static_cast<size_t>(word.data() - plain.data());
    size_t start = 0;
    size_t end = std::ranges::count_if(word, starts_character) <= longest_word ? word.size() : 0;
    while (end > start) {
      const auto found =
          ids.find(std::string(start > 0 ? "##" : "").append(word.substr(start, end - start)));
      if (found != ids.end()) {
        pieces.push_back({found->second, start == 0, offset + start, offset + end});
        start = std::exchange(end, word.size());
      } else {
        --end;
      }
    }
    if (start < word.size()) {
      pieces.resize(before);
      pieces.push_back({unknown, true, offset, offset + word.size()});
    }
  }
  return pieces;
}

void WordPiece::append(std::string& text, const std::string& token, bool /*is_added*/) const {
  text += text.empty() ? token : token.starts_with("##") ? token.substr(2) : " " + token;
}

}  // namespace spool::data
