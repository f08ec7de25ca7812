#pragma once

#include <csv.h>

#include <utility>

#include "spool/data/table.hpp"

namespace spool::data {

using Fields = std::vector<std::string>;

/// A field such as `"x" or "y"` is not a quoted one, though it starts with a quote. This gives the
/// line with each such field in quotes of its own, so that libcsv leaves it as it is.
std::string with_loose_quotes_kept(std::string_view line, char separator);

/// Case-folded, and with single spaces.
std::string column_key(std::string_view name);

/// libcsv, fed one line at a time.
class TableReader::Parser {
 public:
  Parser(char separator, bool quotes) : separator_(separator), quotes_(quotes) {
    csv_init(&csv_, 0);
    csv_set_delim(&csv_, separator);
    if (!quotes) csv_set_quote(&csv_, '\0');  // which no text has
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&csv_); }

  enum class Status : uint8_t { Complete, InsideQuotes, Malformed };

  Status feed(std::string line) {
    if (quotes_ && complete_) line = with_loose_quotes_kept(line, separator_);
    line += '\n';
    // A stray quote is text, except in a field that runs on to this line, where it would merge
    // rows.
    csv_set_opts(&csv_, CSV_REPALL_NL | (complete_ ? 0 : CSV_STRICT));
    complete_ = false;
    const auto on_field = [](void* text, size_t size, void* self) {
      Parser& parser = *static_cast<Parser*>(self);
      csv_set_opts(&parser.csv_, CSV_REPALL_NL);
      parser.fields_.emplace_back(size == 0 ? "" : static_cast<const char*>(text), size);
    };
    const auto on_row = [](int /*terminator*/, void* self) {
      static_cast<Parser*>(self)->complete_ = true;
    };
    if (csv_parse(&csv_, line.data(), line.size(), on_field, on_row, this) != line.size())
      return Status::Malformed;
    return complete_ ? Status::Complete : Status::InsideQuotes;
  }

  char separator() const { return separator_; }

  void keep_spaces() {
    trims_ = false;
    csv_set_space_func(&csv_, [](unsigned char /*letter*/) { return 0; });
  }

  Fields take() {
    for (size_t i = 0; trims_ && i < fields_.size(); ++i) fields_[i] = trim(fields_[i]);
    return std::exchange(fields_, {});
  }

 private:
  char separator_;
  bool quotes_;
  csv_parser csv_{};
  Fields fields_;
  bool complete_ = true;
  bool trims_ = true;
};

}  // namespace spool::data
