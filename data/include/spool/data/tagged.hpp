#pragma once

#include <variant>

#include "spool/data/conllu.hpp"

/// @file
/// Files with a tagged word on each line, and an empty line after each sentence.

namespace spool::data {

/// Reads column formats, such as CoNLL-2003's and WNUT's. The word is first, or second after a
/// running number, and the tag last. A line with tabs splits only on those, and any other on
/// spaces.
class ColumnReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ColumnReader(std::istream& input, std::string name, const TaggedOptions& options = {})
      : ColumnReader(LineReader(input, std::move(name)), options) {}
  explicit ColumnReader(LineReader lines, const TaggedOptions& options = {})
      : lines_(std::move(lines)), options_(options) {}

  /// The next sentence, or nothing at the end.
  std::optional<TaggedSentence> next();
  /// How many lines so far had a tag but no word, and were passed over.
  int64_t wordless_lines() const { return wordless_lines_; }

 private:
  using Fields = std::vector<std::string_view>;

  /// What the first words' lines show.
  struct Layout {
    size_t width = 0;
    /// How many of those fields are not empty.
    size_t filled = 0;
    bool has_tabs = false;
    /// Whether small letters follow the first field, as they do in most comments.
    bool has_prose = false;
    bool numbered = false;
    size_t word = 0;
    /// Unless set, it is the last column, if that is not the word's.
    std::optional<size_t> tag{};
  };

  std::optional<size_t> find_first_word();
  void find_layout(size_t first);
  bool is_comment(std::string_view line, const Fields& fields) const;
  void add_word(TaggedSentence& sentence, std::string_view line, Fields fields);

  LineReader lines_;
  TaggedOptions options_;
  Layout layout_;
  int64_t wordless_lines_ = 0;
};

/// Reads CoNLL-U, whose tag is the UPOS, or a column format. The first words' lines tell which.
class TaggedReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  TaggedReader(std::istream& input, std::string name, const TaggedOptions& options = {});

  /// The next sentence, or nothing at the end.
  std::optional<TaggedSentence> next();
  /// Never `Detect`.
  TaggedFormat format() const;
  /// As in ColumnReader.
  int64_t wordless_lines() const;

 private:
  std::variant<ConlluReader, ColumnReader> reader_;
};

}  // namespace spool::data
