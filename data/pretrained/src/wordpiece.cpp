// From text to ids.
#include "spool/data/wordpiece.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "spool/autograd/error.hpp"
#include "words.hpp"

namespace spool::data {
namespace {

/// A word with more characters is unknown.
constexpr int64_t longest_word = 100;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

/// The longest token that `text` starts with, or `tokens.end()`.
auto longest_at(const auto& tokens, std::string_view text) {
  for (auto after = tokens.upper_bound(text); after != tokens.begin();
       after = tokens.upper_bound(text)) {
    const auto token = std::prev(after);
    if (text.starts_with(token->first)) return token;
    text = {text.begin(), std::ranges::mismatch(text, token->first).in1};
  }
  return tokens.end();
}

/// From the left, gives `found` the id of each of `tokens` in `text`, and `between` all the rest.
void cut_at(const auto& tokens, std::string_view text, const auto& found, const auto& between) {
  size_t start = 0;
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, start)) {
    const auto token = longest_at(tokens, text.substr(at));
    if (token == tokens.end()) continue;
    between(text.substr(start, at - start));
    found(token->second);
    start = at + token->first.size();
  }
  between(text.substr(start));
}

}  // namespace

// From the left, each piece is the longest that the vocabulary has. If any part has none, the whole
// word is unknown.
void WordPiece::split_word(const std::string& word, int64_t number, Encoding& pieces) const {
  const size_t before = pieces.ids.size();
  size_t start = 0;
  size_t end = std::ranges::count_if(word, starts_character) <= longest_word ? word.size() : 0;
  while (end > start) {
    const auto found = ids_.find((start > 0 ? "##" : "") + word.substr(start, end - start));
    if (found != ids_.end()) {
      pieces.ids.push_back(found->second);
      start = std::exchange(end, word.size());
    } else {
      --end;
    }
  }
  if (start < word.size()) {
    pieces.ids.resize(before);
    pieces.ids.push_back(unknown_);
  }
  pieces.word_ids.resize(pieces.ids.size(), number);
}

int64_t WordPiece::split(std::string_view text, Encoding& pieces, int64_t enough) const {
  int64_t number = 0;
  int64_t reached = INT64_MAX;
  const auto add_token = [&](int64_t id) {
    pieces.ids.push_back(id);
    pieces.word_ids.push_back(number++);
  };
  const auto add_words = [&](std::string_view plain) {
    for (const std::string& word : bert_words(plain)) {
      split_word(word, number++, pieces);
      if (std::ssize(pieces.ids) >= enough)
        reached = std::min<int64_t>(reached, std::ssize(pieces.ids));
    }
  };
  cut_at(verbatim_, text, add_token, [&](std::string_view rest) {
    cut_at(normalized_, bert_normalized(rest, {lowercase_, strip_accents_, split_cjk_}), add_token,
           add_words);
  });
  return std::min<int64_t>(reached, std::ssize(pieces.ids));
}

Encoding WordPiece::framed(std::vector<Encoding> parts, const EncodeOptions& options,
                           size_t shorter) const {
  const int64_t room = options.max_length.value_or(INT64_MAX) - 1 - std::ssize(parts);
  require(room >= 0, "WordPiece: a max_length of {} leaves no room for [CLS] and [SEP]",
          options.max_length.value_or(0));
  // The shorter part may keep up to half of the room, and the longer gets the rest.
  std::array<int64_t, 2> kept{std::ssize(parts[0].ids),
                              parts.size() > 1 ? std::ssize(parts[1].ids) : 0};
  kept.at(shorter) = std::min(kept.at(shorter), room / 2);
  kept.at(1 - shorter) = std::min(kept.at(1 - shorter), room - kept.at(shorter));

  Encoding whole{{first_}, {0}, {-1}};
  for (size_t type = 0; type < parts.size(); ++type) {
    const Encoding& part = parts[type];
    whole.ids.insert(whole.ids.end(), part.ids.begin(), part.ids.begin() + kept.at(type));
    whole.word_ids.insert(whole.word_ids.end(), part.word_ids.begin(),
                          part.word_ids.begin() + kept.at(type));
    whole.ids.push_back(separator_);
    whole.word_ids.push_back(-1);
    whole.type_ids.resize(whole.ids.size(), static_cast<int64_t>(type));
    whole.dropped += std::ssize(part.ids) - kept.at(type);
  }
  return whole;
}

Encoding WordPiece::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Encoding> parts(1);
  split(text, parts[0]);
  return framed(std::move(parts), options);
}

Encoding WordPiece::encode_pair(std::string_view first, std::string_view second,
                                const EncodeOptions& options) const {
  std::vector<Encoding> parts(2);
  // transformers stops reading a part at max_length, and compares what it has read.
  const int64_t enough = options.max_length.value_or(INT64_MAX);
  const std::array lengths{split(first, parts[0], enough), split(second, parts[1], enough)};
  return framed(std::move(parts), options, lengths[0] <= lengths[1] ? 0 : 1);
}

Encoding WordPiece::encode_words(const std::vector<std::string>& words,
                                 const EncodeOptions& options) const {
  std::vector<Encoding> parts(1);
  std::vector<int64_t>& word_ids = parts[0].word_ids;
  for (int64_t number = 0; number < std::ssize(words); ++number) {
    const int64_t before = std::ssize(word_ids);
    split(words[number], parts[0]);
    std::fill(word_ids.begin() + before, word_ids.end(), number);
  }
  return framed(std::move(parts), options);
}

}  // namespace spool::data
