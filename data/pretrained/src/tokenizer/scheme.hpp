#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "spool/data/tokenizer.hpp"

namespace spool::data {

using detail::Scheme;

/// A special or added token, which is found in a text before the rest is split.
struct AddedToken {
  int64_t id;
  /// Whether it takes in the white space before it, and after it.
  bool lstrip, rstrip;
};
using AddedTokens = std::map<std::string, AddedToken, std::less<>>;

/// Text as a scheme reads it.
struct Normalized {
  std::string text;
  /// For each byte, where its character began in the original. Empty if nothing has moved.
  std::vector<size_t> origins{};
};

struct Piece {
  int64_t id;
  bool starts_word;
  /// Its bytes in the text that was split.
  size_t start, end;
};

/// One place in what is put around a text: a special token, or one of the texts.
struct Slot {
  bool is_text;
  /// The token's id, or the text's number.
  int64_t value;
  int64_t type = 0;
  bool operator==(const Slot&) const = default;
};

/// A kind of tokenizer, with its vocabulary and settings.
struct detail::Scheme {
  virtual ~Scheme() = default;

  virtual Normalized normalize(std::string_view text) const { return {std::string(text)}; }
  /// The pieces of normalized text that holds no added token.
  virtual std::vector<Piece> split(std::string_view plain) const = 0;
  /// Appends a token's bytes to what has been decoded.
  virtual void append(std::string& text, const std::string& token, bool is_added) const = 0;

  std::unordered_map<std::string, int64_t> ids;
  /// The inverse, with the added tokens.
  std::unordered_map<int64_t, std::string> tokens;
  /// Those that are found in the text as it is, and those that are found once it is normalized.
  AddedTokens verbatim, normalized;
  /// By id: whether that added token is special.
  std::map<int64_t, bool> added;
  /// For one text, and for a pair.
  std::array<std::vector<Slot>, 2> frames;
  /// Whether a piece's offsets leave out its spaces.
  bool trims_offsets = false;
  int64_t size = 0, unknown = -1, max_length = INT64_MAX;
  /// The bytes of the files to save, which state every setting that is used.
  std::map<std::string, std::string> files;
  /// The parts of tokenizer.json that the folder's other files overrule, as a JSON object.
  std::string overruled;
};

/// What `ids` stand for, which may end in part of a character.
std::string bytes_of(const Scheme& scheme, const std::vector<int64_t>& ids,
                     const DecodeOptions& options);

}  // namespace spool::data
