#pragma once

#include <array>

#include "common/labels.hpp"

namespace examples {

struct LabelledRow {
  std::string text;
  std::string label;
  /// "file:line", for messages.
  std::string place;
};

/// How a program reads a CSV, TSV or JSON Lines file with a text and its label on each row.
class LabelledTable {
 public:
  /// These are the columns' default names. The first also names its option, as in --name-column.
  LabelledTable(const std::string& text, const std::string& label) : nouns_{text, label} {}

  void add_to(Command command);
  LabelNouns nouns() const { return {nouns_[0], nouns_[1], text_option_, "--label-column"}; }
  /// The same options for two other columns, whose fields keep their spaces.
  LabelledTable verbatim(const std::string& text, const std::string& label) const;
  /// Rows with a blank text are skipped, and counted on standard error. A blank label is an error.
  void read(const std::string& path, const std::function<void(const LabelledRow&)>& take) const;

 private:
  std::array<std::string, 2> nouns_;
  /// Empty unless an option chose it.
  std::array<std::string, 2> columns_{};
  bool no_header_ = false;
  bool no_quotes_ = false;
  bool trims_ = true;
  std::string text_option_ = "--" + nouns_[0] + "-column";
};

}  // namespace examples
