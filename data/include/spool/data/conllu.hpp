#pragma once

#include "spool/data/sentence.hpp"

/// @file
/// CoNLL-U, the format of the Universal Dependencies treebanks, and CoNLL-U Plus, whose
/// `# global.columns` line names the columns.

namespace spool::data {

/// Its fields are trimmed, and in normal form C.
struct ConlluWord {
  std::string form;
  std::string upos;
  /// "name:line", for messages.
  std::string place;
};

/// A sentence's lines, up to and including the empty one after it.
class ConlluSentence {
 public:
  /// Multiword ranges and empty nodes are not words. Extra empty lines give sentences with none.
  std::vector<ConlluWord> words() const;
  /// The text as it was read, byte for byte, but with these tags in the words' UPOS column.
  std::string with_upos(const std::vector<std::string>& tags) const {
    return sentence_.with_tags(tags);
  }

 private:
  friend class ConlluReader;
  TaggedSentence sentence_;
};

class ConlluReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ConlluReader(std::istream& input, std::string name) : lines_(input, std::move(name)) {}
  explicit ConlluReader(LineReader lines) : lines_(std::move(lines)) {}

  /// The next sentence, or nothing at the end.
  std::optional<ConlluSentence> next();

 private:
  friend class TaggedReader;

  struct Columns {
    size_t count = 10;
    std::optional<size_t> id = 0;
    size_t form = 1;
    size_t upos = 3;
  };

  std::optional<TaggedSentence> next_tagged();
  bool is_comment(std::string_view line) const;
  void read_comment(std::string_view line);
  void add_token(TaggedSentence& sentence, std::string_view line) const;

  LineReader lines_;
  Columns columns_;
};

}  // namespace spool::data
