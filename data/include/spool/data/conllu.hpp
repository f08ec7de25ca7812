#pragma once

#include "spool/data/text.hpp"

/// @file
/// CoNLL-U, the format of the Universal Dependencies treebanks, and CoNLL-U Plus, whose
/// `# global.columns` line names the columns.

namespace spool::data {

inline constexpr size_t max_sentence_words = 10'000;
inline constexpr size_t max_sentence_bytes = size_t{4} << 20;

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
  std::vector<ConlluWord> words() const { return words_; }
  /// The text as it was read, byte for byte, but with these tags in the words' UPOS column.
  std::string with_upos(const std::vector<std::string>& tags) const;

 private:
  friend class ConlluReader;
  std::string text_;
  std::vector<ConlluWord> words_;
  /// Where each word's UPOS starts and ends in the text.
  std::vector<std::pair<size_t, size_t>> upos_spans_;
};

class ConlluReader {
 public:
  /// Borrows `input`. `name` is what errors call it.
  ConlluReader(std::istream& input, std::string name) : lines_(input, std::move(name)) {}

  /// The next sentence, or nothing at the end.
  std::optional<ConlluSentence> next();

 private:
  struct Columns {
    size_t count = 10;
    std::optional<size_t> id = 0;
    size_t form = 1;
    size_t upos = 3;
  };

  bool is_comment(std::string_view line) const;
  void read_comment(std::string_view line);
  void add_token(ConlluSentence& sentence, std::string_view line) const;

  LineReader lines_;
  Columns columns_;
};

}  // namespace spool::data
