#pragma once

#include <deque>
#include <memory>

#include "spool/data/text.hpp"

namespace spool::data {

/// How many lines may stand above a table's header.
inline constexpr int64_t max_title_lines = 100;

/// Reads some columns of a CSV or TSV file.
///
/// The header is the first row that names all of them, in any case and order, and it shows whether
/// commas, semicolons or tabs separate the fields. Empty rows and repeats of the header are
/// skipped.
class TableReader {
 public:
  /// Borrows `input`, and reads up to the header. `name` is what errors call it.
  TableReader(std::istream& input, std::string name, const std::vector<std::string>& columns);
  TableReader(TableReader&&) noexcept;
  TableReader& operator=(TableReader&&) noexcept;
  ~TableReader();

  /// The next row's fields, trimmed and in the order asked for, or nothing at the end.
  std::optional<std::vector<std::string>> next();
  /// "name:number" of the line on which the last row started, for messages.
  std::string place() const { return place_; }

 private:
  class Parser;
  struct Line {
    std::string text;
    std::string place;
  };

  /// The line that comes after `skipped` more, or null past the end.
  const Line* peek(size_t skipped);
  /// Feeds `parser` the next row without taking it. Returns its number of lines, or 0 if a quote
  /// is left open.
  size_t try_row(Parser& parser);
  std::optional<std::vector<std::string>> next_record();

  LineReader lines_;
  std::deque<Line> ahead_;
  std::string place_;
  std::unique_ptr<Parser> parser_;
  /// Case-folded.
  std::vector<std::string> header_;
  std::vector<size_t> wanted_;
  size_t first_width_ = 0;
};

}  // namespace spool::data
