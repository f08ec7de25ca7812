// What all kinds of tokenizer share: added tokens, offsets, truncation and the special tokens.
#include "tokenizer/scheme.hpp"
#include "tokenizer/unicode.hpp"

namespace spool::data {
namespace {

/// The longest token that `text` starts with, or `tokens.end()`.
auto longest_at(const AddedTokens& tokens, std::string_view text) {
  for (auto after = tokens.upper_bound(text); after != tokens.begin();
       after = tokens.upper_bound(text)) {
    const auto token = std::prev(after);
    if (text.starts_with(token->first)) return token;
    text = {text.begin(), std::ranges::mismatch(text, token->first).in1};
  }
  return tokens.end();
}

size_t character_start(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && !starts_character(text[at])) --at;
  return at;
}

/// The end of the character that has this byte.
size_t character_end(std::string_view text, size_t at) {
  while (++at < text.size() && !starts_character(text[at])) continue;
  return at;
}

bool is_space_at(std::string_view text, size_t at) {
  text.remove_prefix(character_start(text, at));
  const Code code = take_code(text);
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/// The added tokens in `text`, and the pieces that `split` gives for what lies between them.
template <class Split>
std::vector<Piece> cut_at(const AddedTokens& tokens, std::string_view text, const Split& split) {
  std::vector<Piece> pieces;
  size_t done = 0;
  const auto split_up_to = [&](size_t end) {
    if (end <= done) return;
    for (const Piece& piece : split(text.substr(done, end - done)))
      pieces.push_back({piece.id, piece.starts_word, done + piece.start, done + piece.end});
  };
  for (size_t at = 0; at < text.size() && !tokens.empty(); at = std::max(at + 1, done)) {
    const auto token = longest_at(tokens, text.substr(at));
    if (token == tokens.end()) continue;
    size_t start = at, end = at + token->first.size();
    while (token->second.lstrip && start > done && is_space_at(text, start - 1)) --start;
    while (token->second.rstrip && end < text.size() && is_space_at(text, end)) ++end;
    split_up_to(start);
    pieces.push_back({token->second.id, true, start, end});
    done = end;
  }
  split_up_to(text.size());
  return pieces;
}

/// A text with no special tokens around it.
Encoding pieces_of(const Scheme& scheme, std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) take_code(rest);
  const auto split = [&](std::string_view plain) { return scheme.split(plain); };
  const auto normalize_and_split = [&](std::string_view original) {
    const Normalized clean = scheme.normalize(original);
    std::vector<Piece> pieces = cut_at(scheme.normalized, clean.text, split);
    for (size_t i = 0; i < pieces.size() && !clean.origins.empty(); ++i) {
      pieces[i].start = clean.origins[pieces[i].start];
      pieces[i].end = clean.origins[pieces[i].end - 1] + 1;
    }
    return pieces;
  };
  Encoding part;
  int64_t word = -1;
  for (const Piece& piece : cut_at(scheme.verbatim, text, normalize_and_split)) {
    size_t start = character_start(text, piece.start);
    size_t end = piece.end > start ? character_end(text, piece.end - 1) : start;
    while (scheme.trims_offsets && start < end && text[start] == ' ') ++start;
    while (scheme.trims_offsets && start < end && text[end - 1] == ' ') --end;
    part.ids.push_back(piece.id);
    part.word_ids.push_back(piece.starts_word ? ++word : word);
    part.offsets.push_back({static_cast<int64_t>(start), static_cast<int64_t>(end)});
  }
  return part;
}

void append_pieces(Encoding& whole, const Encoding& part, int64_t count) {
  whole.ids.insert(whole.ids.end(), part.ids.begin(), part.ids.begin() + count);
  whole.word_ids.insert(whole.word_ids.end(), part.word_ids.begin(), part.word_ids.begin() + count);
  whole.offsets.insert(whole.offsets.end(), part.offsets.begin(), part.offsets.begin() + count);
}

/// transformers stops reading a text after the plain word that makes its pieces `enough`.
int64_t length_as_read(const Scheme& scheme, const Encoding& part, int64_t enough) {
  int64_t count = std::clamp<int64_t>(enough, 0, std::ssize(part.ids));
  while (count > 0 && count < std::ssize(part.ids) &&
         (part.word_ids[count] == part.word_ids[count - 1] ||
          (scheme.added.contains(part.ids[count - 1]) && part.ids[count - 1] != scheme.unknown)))
    ++count;
  return count;
}

Encoding framed(const Scheme& scheme, const std::vector<Encoding>& parts,
                const EncodeOptions& options) {
  std::vector<Slot> frame = scheme.frames.at(parts.size() - 1);
  if (!options.add_special_tokens) std::erase_if(frame, [](const Slot& s) { return !s.is_text; });
  const int64_t limit = options.max_length.value_or(INT64_MAX);
  const int64_t specials = std::ssize(frame) - std::ssize(parts);
  require(limit >= specials, "Tokenizer: a max_length of {} leaves no room for {} special tokens",
          limit, specials);
  // The shorter part may keep up to half of the room, and the longer gets the rest.
  const int64_t room = limit - specials;
  const bool is_pair = parts.size() > 1;
  std::array<int64_t, 2> kept{std::ssize(parts[0].ids), is_pair ? std::ssize(parts[1].ids) : 0};
  const size_t shorter =
      is_pair && length_as_read(scheme, parts[0], limit) <= length_as_read(scheme, parts[1], limit)
          ? 0
          : 1;
  kept.at(shorter) = std::min(kept.at(shorter), room / 2);
  kept.at(1 - shorter) = std::min(kept.at(1 - shorter), room - kept.at(shorter));

  Encoding whole;
  for (const auto& [is_text, value, type] : frame) {
    if (is_text) {
      append_pieces(whole, parts.at(value), kept.at(value));
      whole.dropped += std::ssize(parts[value].ids) - kept.at(value);
    } else {
      append_pieces(whole, {.ids = {value}, .word_ids = {-1}, .offsets = {{0, 0}}}, 1);
    }
    whole.type_ids.resize(whole.ids.size(), type);
  }
  return whole;
}

}  // namespace

Encoding Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Encoding> parts;
  parts.push_back(pieces_of(*scheme_, text));
  return framed(*scheme_, parts, options);
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                const EncodeOptions& options) const {
  return framed(*scheme_, {pieces_of(*scheme_, first), pieces_of(*scheme_, second)}, options);
}

Encoding Tokenizer::encode_words(const std::vector<std::string>& words,
                                 const EncodeOptions& options) const {
  std::vector<Encoding> parts(1);
  for (int64_t number = 0; number < std::ssize(words); ++number) {
    const int64_t spaces = words[number].starts_with(' ') ? 0 : 1;
    Encoding word = pieces_of(*scheme_, std::string(spaces, ' ') + words[number]);
    std::ranges::fill(word.word_ids, number);
    for (auto& [start, end] : word.offsets) {
      start = std::max<int64_t>(start - spaces, 0);
      end -= spaces;
    }
    append_pieces(parts[0], word, std::ssize(word.ids));
  }
  return framed(*scheme_, parts, options);
}

std::string bytes_of(const Scheme& scheme, const std::vector<int64_t>& ids,
                     const DecodeOptions& options) {
  std::string bytes;
  for (const int64_t id : ids) {
    const auto token = scheme.tokens.find(id);
    require(token != scheme.tokens.end(), "decode: the tokenizer has no id {}", id);
    const bool is_added = scheme.added.contains(id);
    if (!(is_added && options.skip_special_tokens && scheme.added.at(id)))
      scheme.append(bytes, token->second, is_added);
  }
  return bytes;
}

std::string Tokenizer::decode(const std::vector<int64_t>& ids, const DecodeOptions& options) const {
  const std::string bytes = bytes_of(*scheme_, ids, options);
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    Code code = 0;
    const int64_t size = read_code(std::string_view(bytes).substr(at), code);
    append_code(text, size > 0 ? code : 0xFFFD);
    at = size > 0 ? at + size : starts_character(bytes[at]) ? character_end(bytes, at) : at + 1;
  }
  return text;
}

int64_t Tokenizer::size() const { return scheme_->size; }
int64_t Tokenizer::unknown_id() const { return scheme_->unknown; }
int64_t Tokenizer::max_length() const { return scheme_->max_length; }

}  // namespace spool::data
