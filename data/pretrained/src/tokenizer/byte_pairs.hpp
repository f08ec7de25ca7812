#pragma once

#include "tokenizer/pattern.hpp"
#include "tokenizer/scheme.hpp"

namespace spool::data {

/// A vocabulary's files spell each byte as a visible character. This gives that spelling.
std::string spelled(std::string_view bytes);

/// Two neighbouring ids as one key.
inline uint64_t pair_of(int64_t left, int64_t right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

/// Byte-level BPE: a word starts as its bytes, and pairs of neighbours merge in the order of a
/// list.
struct BytePairs final : Scheme {
  std::vector<Piece> split(std::string_view plain) const override;
  void append(std::string& text, const std::string& token, bool is_added) const override;

  struct Merge {
    uint32_t rank;
    int32_t id;
  };
  std::unordered_map<uint64_t, Merge> merges;
  /// -1 for a byte that the vocabulary lacks, which is dropped, as it is in transformers.
  std::array<int32_t, 256> byte_ids{};
  /// Each cuts the parts that those before it have left.
  std::vector<Pattern> patterns;
  /// Then each part gets a space before it if it has none, and is cut by `last_pattern`.
  bool adds_prefix_space = false;
  std::optional<Pattern> last_pattern;
  /// Whether a word that is in the vocabulary is one piece, whatever the merges would give.
  bool ignores_merges = false;
};

}  // namespace spool::data
