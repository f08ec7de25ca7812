#pragma once

#include "spool/data/sentence.hpp"

/// @file
/// CoNLL-U, the format of the Universal Dependencies treebanks, and CoNLL-U Plus, whose
/// `# global.columns` line names the columns.

namespace spool::data {

/// A word's tag is its UPOS, unless the options name another column. Multiword ranges and empty
/// nodes are not words.
class ConlluReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ConlluReader(std::istream& input, std::string name, const TaggedOptions& options = {})
      : ConlluReader(LineReader(input, std::move(name)), options) {}
  explicit ConlluReader(LineReader lines, const TaggedOptions& options = {})
      : lines_(std::move(lines)), options_(options) {}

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
  TaggedOptions options_;
  Columns columns_;
};

}  // namespace spool::data
