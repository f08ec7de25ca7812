#pragma once

#include "spool/data/text.hpp"

namespace spool::data {

inline constexpr size_t max_sentence_words = 10'000;
inline constexpr size_t max_sentence_bytes = size_t{4} << 20;

/// Its fields are trimmed, and in normal form C.
struct TaggedWord {
  std::string form;
  /// Empty if the file has only words.
  std::string tag;
  /// "name:line", for messages.
  std::string place;
};

/// A sentence's lines, up to and including the empty one after it.
class TaggedSentence {
 public:
  /// Extra empty lines give sentences with none.
  std::vector<TaggedWord> words() const { return words_; }
  /// The text as it was read, byte for byte, but with these tags. A word that stood alone on its
  /// line gets its tag after a tab.
  std::string with_tags(const std::vector<std::string>& tags) const;

 private:
  friend class ConlluReader;
  friend class ColumnReader;

  /// Where a word's tag is in the text.
  struct Slot {
    size_t start;
    size_t size;
    bool needs_tab = false;
  };

  /// A word of the line that `lines` just gave, which is yet to be added. `slot` is in that line.
  void add_word(const LineReader& lines, std::string_view form, std::string_view tag, Slot slot);
  void add_line(const LineReader& lines, std::string_view line);

  std::string text_;
  std::vector<TaggedWord> words_;
  std::vector<Slot> slots_;
};

}  // namespace spool::data
