#pragma once

#include <memory>

#include "spool/data/text.hpp"

namespace spool::data {

/// How many lines may stand above a table's header.
inline constexpr int64_t max_title_lines = 100;

struct TableOptions {
  /// Without a header, columns go by number, from "1", and the first rows show the separator.
  bool header = true;
  /// Without quotes, `"` is an ordinary character.
  bool quotes = true;
  /// How errors tell the user to turn those off. A program puts its flags here.
  std::string no_header_option = ".header = false";
  std::string no_quotes_option = ".quotes = false";
};

/// Reads some columns of a CSV or TSV file.
///
/// The header is the first row that names all of them, in any case and order, and it shows whether
/// commas, semicolons or tabs separate the fields. Empty rows and repeats of the header are
/// skipped.
class TableReader {
 public:
  /// Borrows `input`, and reads up to the header. `name` is what errors call it.
  TableReader(std::istream& input, std::string name, const std::vector<std::string>& columns,
              const TableOptions& options = {});
  TableReader(TableReader&&) noexcept;
  TableReader& operator=(TableReader&&) noexcept;
  ~TableReader();

  /// The next row's fields, trimmed and in the order asked for, or nothing at the end.
  std::optional<std::vector<std::string>> next();
  /// "name:number" of the line on which the last row started, for messages.
  std::string place() const { return place_; }

 private:
  class Parser;

  void find_header(const std::string& name, const std::vector<std::string>& columns);
  void number_columns(const std::string& name, const std::vector<std::string>& columns);
  /// Feeds `parser` the row after `skipped` lines without taking it. Returns its number of lines,
  /// or 0 if there is none or a quote is left open.
  size_t try_row(Parser& parser, size_t skipped = 0);
  /// How many fields each of the first rows would have, apart from empty rows.
  std::vector<size_t> first_widths(char separator);
  std::optional<std::vector<std::string>> next_record();
  /// The likely fixes for a row with the wrong number of fields.
  std::string advice(bool too_many) const;

  LineReader lines_;
  TableOptions options_;
  std::string place_;
  std::unique_ptr<Parser> parser_;
  /// Case-folded, or empty if there is none.
  std::vector<std::string> header_;
  std::vector<size_t> wanted_;
  size_t first_width_ = 0;
  bool row_has_quote_ = false;
};

}  // namespace spool::data
