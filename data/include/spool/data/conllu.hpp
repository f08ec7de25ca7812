#pragma once

#include "spool/data/sentence.hpp"

/// @file
/// CoNLL-U, the format of the Universal Dependencies treebanks, and CoNLL-U Plus, whose
/// `# global.columns` line names the columns.

namespace spool::data {

/// A word's tag is its UPOS. Multiword ranges and empty nodes are not words.
class ConlluReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ConlluReader(std::istream& input, std::string name) : lines_(input, std::move(name)) {}
  explicit ConlluReader(LineReader lines) : lines_(std::move(lines)) {}

  /// The next sentence, or nothing at the end.
  std::optional<TaggedSentence> next();

 private:
  struct Columns {
    size_t count = 10;
    std::optional<size_t> id = 0;
    size_t form = 1;
    size_t upos = 3;
  };

  bool is_comment(std::string_view line) const;
  void read_comment(std::string_view line);
  void add_token(TaggedSentence& sentence, std::string_view line) const;

  LineReader lines_;
  Columns columns_;
};

}  // namespace spool::data
