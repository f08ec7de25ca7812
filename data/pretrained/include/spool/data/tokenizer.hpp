#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace spool::data {

namespace detail {
struct Scheme;
}

/// The bytes of a text from `start` up to `end`.
struct ByteRange {
  int64_t start = 0;
  int64_t end = 0;
  bool operator==(const ByteRange&) const = default;
};

/// A text's pieces, among the special tokens that the model expects, such as `[CLS]` and `[SEP]`.
struct Encoding {
  std::vector<int64_t> ids{};
  /// For BERT, 1 in the second part of a pair, and otherwise 0.
  std::vector<int64_t> type_ids{};
  /// The word that each piece came from, counted within its part, or -1 for those special tokens.
  std::vector<int64_t> word_ids{};
  /// The whole characters that each piece came from, within its text or its given word.
  std::vector<ByteRange> offsets{};
  /// How many pieces `max_length` cut off.
  int64_t dropped = 0;
};

struct EncodeOptions {
  /// Counts the special tokens too. A pair loses pieces from the end of its longer part.
  std::optional<int64_t> max_length{};
  bool add_special_tokens = true;
};

struct DecodeOptions {
  bool skip_special_tokens = false;
};

struct TokenizerTrainOptions {
  /// The most ids. The special tokens come first, and then the 256 bytes.
  int64_t vocab_size = 30'000;
  /// A pair of pieces that is rarer than this is never merged.
  int64_t min_frequency = 2;
  std::vector<std::string> special_tokens{};
};

/// BERT's WordPiece, or byte-level byte-pair encoding (BPE), with the ids that transformers gives.
/// It never changes, so copies are cheap and threads may share it.
class Tokenizer {
 public:
  /// From a Hugging Face folder, or a tokenizer.json alone. Any other kind of tokenizer, or a
  /// setting that spool lacks, is an Error that names it.
  explicit Tokenizer(const std::filesystem::path& path);
  /// Learns byte-level BPE, with GPT-2's rule for words. It can then encode any text.
  static Tokenizer train(const std::vector<std::string>& texts,
                         const TokenizerTrainOptions& options = {});

  /// The text of a tokenizer.json, which Hugging Face's tokenizers opens, and the way back.
  std::string to_json() const;
  static Tokenizer from_json(std::string_view json);

  /// A special or added token in the text, such as `[MASK]`, is one piece.
  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const;
  /// For text that is already split. Each word is read as if a space came before it. In WordPiece,
  /// one of only spaces or control characters gives no piece.
  Encoding encode_words(const std::vector<std::string>& words,
                        const EncodeOptions& options = {}) const;

  /// BPE gives the text back, with U+FFFD where the ids hold only part of a character. WordPiece
  /// gives its normalized words, with spaces between them.
  std::string decode(const std::vector<int64_t>& ids, const DecodeOptions& options = {}) const;

  /// One more than the highest id.
  int64_t size() const;
  /// The id of `[UNK]`; or -1 for BPE, which needs none.
  int64_t unknown_id() const;
  /// The folder's `model_max_length`, if it has one, and otherwise the largest Int64.
  int64_t max_length() const;

  /// @private
  const detail::Scheme& scheme() const { return *scheme_; }

 private:
  explicit Tokenizer(std::shared_ptr<const detail::Scheme> scheme) : scheme_(std::move(scheme)) {}

  std::shared_ptr<const detail::Scheme> scheme_;
};

}  // namespace spool::data
