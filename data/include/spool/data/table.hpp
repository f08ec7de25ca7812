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
  /// The same for choosing each of the wanted columns.
  std::vector<std::string> column_options{};
  /// If not, the spaces at the ends of a field are part of it, unless the header has spaces after
  /// its separators.
  bool trims = true;
};

/// Reads some columns of a CSV, TSV or JSON Lines file. In JSON Lines, the keys are the columns.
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

  /// Throws, and says which of `columns` the likeliest header lacks, and how to choose others.
  [[noreturn]] void refuse_columns(const std::string& lack,
                                   const std::vector<std::string>& found) const;
  bool starts_as_json();
  std::optional<std::vector<std::string>> next_object();
  void find_header(const std::string& name);
  void number_columns(const std::string& name);
  /// Feeds `parser` the row after `skipped` lines without taking it. Returns its number of lines,
  /// or 0 if there is none or a quote is left open.
  size_t try_row(Parser& parser, size_t skipped = 0);
  /// How many fields each of the first rows would have, apart from empty rows.
  std::vector<size_t> first_widths(char separator);
  std::optional<std::vector<std::string>> next_record();
  void refuse_swallowed_rows(const std::vector<std::string>& lines, size_t width) const;
  /// The likely fixes for a row with the wrong number of fields.
  std::string advice(bool too_many) const;

  LineReader lines_;
  TableOptions options_;
  std::string place_;
  std::vector<std::string> columns_;
  /// Whether this is JSON Lines, which needs no parser.
  bool has_keys_ = false;
  std::unique_ptr<Parser> parser_;
  /// Case-folded, or empty if there is none.
  std::vector<std::string> header_;
  std::vector<size_t> wanted_;
  size_t first_width_ = 0;
  bool row_has_quote_ = false;
};

}  // namespace spool::data
