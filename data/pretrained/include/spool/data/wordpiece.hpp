#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace spool::data {

/// `[CLS]` text `[SEP]`, or for a pair `[CLS]` first `[SEP]` second `[SEP]`.
struct Encoding {
  std::vector<int64_t> ids;
  /// 1 in the second part of a pair, and otherwise 0.
  std::vector<int64_t> type_ids;
  /// The word that each piece came from, counted within its part, or -1 for `[CLS]` and `[SEP]`.
  std::vector<int64_t> word_ids;
  /// How many pieces `max_length` cut off.
  int64_t dropped = 0;
};

struct EncodeOptions {
  /// Counts `[CLS]` and `[SEP]` too. A pair loses pieces from the end of its longer part.
  std::optional<int64_t> max_length{};
};

/// BERT's tokenizer, with the ids that transformers gives. Threads may share it.
class WordPiece {
 public:
  /// From a folder's tokenizer.json, or else its vocab.txt, and its tokenizer_config.json. A
  /// setting that spool does not support is an Error.
  explicit WordPiece(const std::filesystem::path& folder);

  /// Words end at spaces and punctuation. A special or added token in the text, such as `[MASK]`,
  /// is one.
  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const;
  /// For text that is already split. A word of only spaces or control characters gives no piece.
  Encoding encode_words(const std::vector<std::string>& words,
                        const EncodeOptions& options = {}) const;

  /// One more than the highest id.
  int64_t size() const { return size_; }
  /// The id of `[UNK]`.
  int64_t unknown_id() const { return unknown_; }

 private:
  friend class Pretrained;
  friend class WordPieceReader;
  using Tokens = std::map<std::string, int64_t, std::less<>>;

  /// Appends the pieces of `text`, and the number of each one's word. Returns how many
  /// there are up to the end of the first plain word that makes them `enough`.
  int64_t split(std::string_view text, Encoding& pieces, int64_t enough = INT64_MAX) const;
  void split_word(const std::string& word, int64_t number, Encoding& pieces) const;
  Encoding framed(std::vector<Encoding> parts, const EncodeOptions& options,
                  size_t shorter = 1) const;

  std::unordered_map<std::string, int64_t> ids_;
  /// Special and added tokens, which are found in the text as it is, or once it is normalized.
  Tokens verbatim_, normalized_;
  /// The bytes of the files to save, which state every setting that is used.
  std::map<std::string, std::string> files_;
  int64_t model_max_length_ = INT64_MAX;
  int64_t size_ = 0, unknown_ = 0, first_ = 0, separator_ = 0;
  bool lowercase_ = true, strip_accents_ = true, split_cjk_ = true;
};

}  // namespace spool::data
