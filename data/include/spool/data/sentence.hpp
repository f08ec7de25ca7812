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

enum class TaggedFormat : uint8_t { Detect, Conllu, Columns };

struct TaggedOptions {
  TaggedFormat format = TaggedFormat::Detect;
  /// Counted from 1. Unless set, they are the format's usual ones.
  std::optional<int64_t> word_column{};
  std::optional<int64_t> tag_column{};
  /// How errors tell the user to set those. A program puts its flags here.
  std::string word_column_option = ".word_column";
  std::string tag_column_option = ".tag_column";
};

/// A sentence's lines, up to and including the empty one after it.
class TaggedSentence {
 public:
  /// Extra empty lines give sentences with none.
  std::vector<TaggedWord> words() const { return words_; }
  /// Each word's field in that column, counted from 1: in CoNLL-U, 3 gives the lemmas.
  std::vector<std::string> column(int64_t number) const;
  /// The text as it was read, byte for byte, but with these tags. A word that stood alone on its
  /// line gets its tag after a tab, and a line gets tabs for its spaces if the tag holds one.
  std::string with_tags(const std::vector<std::string>& tags) const;

 private:
  friend class ConlluReader;
  friend class ColumnReader;

  /// Where a word's line and its tag are in the text.
  struct Slot {
    size_t line_start;
    size_t line_end;
    size_t tag_start;
    size_t tag_end;
    bool needs_tab;
  };

  /// A word of the `line` that `lines` just gave, which is yet to be added. `fields` lie in it.
  void add_word(const LineReader& lines, std::string_view line,
                const std::vector<std::string_view>& fields, size_t word_column,
                std::optional<size_t> tag_column);
  void add_line(const LineReader& lines, std::string_view line);

  std::string text_;
  std::vector<TaggedWord> words_;
  std::vector<Slot> slots_;
  std::vector<std::vector<std::string>> fields_;
};

}  // namespace spool::data
