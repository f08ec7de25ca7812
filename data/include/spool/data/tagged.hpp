#pragma once

#include <variant>

#include "spool/data/conllu.hpp"

/// @file
/// Files with a tagged word on each line, and an empty line after each sentence.

namespace spool::data {

/// Reads column formats, such as CoNLL-2003's and WNUT's: the word first, the tag last, and spaces
/// or tabs between. `-DOCSTART-` is not a word, but `#` is.
class ColumnReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ColumnReader(std::istream& input, std::string name) : lines_(input, std::move(name)) {}
  explicit ColumnReader(LineReader lines) : lines_(std::move(lines)) {}

  /// The next sentence, or nothing at the end.
  std::optional<TaggedSentence> next();

 private:
  LineReader lines_;
  /// How many fields the first word's line has.
  size_t width_ = 0;
};

enum class TaggedFormat : uint8_t { Detect, Conllu, Columns };

struct TaggedOptions {
  TaggedFormat format = TaggedFormat::Detect;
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

 private:
  std::variant<ConlluReader, ColumnReader> reader_;
};

}  // namespace spool::data
