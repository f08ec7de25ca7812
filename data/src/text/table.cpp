#include "spool/data/table.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

#include "spool/autograd/error.hpp"

namespace spool::data {

using Fields = std::vector<std::string>;

/// libcsv, fed one line at a time.
class TableReader::Parser {
 public:
  Parser(char separator, bool quotes) {
    csv_init(&csv_, 0);
    csv_set_delim(&csv_, separator);
    if (!quotes) csv_set_quote(&csv_, '\0');  // which no text has
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&csv_); }

  enum class Status : uint8_t { Complete, InsideQuotes, Malformed };

  Status feed(std::string line) {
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

  Fields take() {
    for (std::string& field : fields_) field = trim(field);
    return std::exchange(fields_, {});
  }

 private:
  csv_parser csv_{};
  Fields fields_;
  bool complete_ = true;
};

namespace {

Fields folded(Fields names) {
  for (std::string& name : names) name = collapse_spaces(fold_case(name));
  return names;
}

bool is_blank(std::span<const std::string> fields) {
  return std::all_of(fields.begin(), fields.end(),
                     [](const std::string& field) { return field.empty(); });
}

}  // namespace

TableReader::TableReader(std::istream& input, std::string name, const Fields& columns,
                         const TableOptions& options)
    : lines_(input, name), options_(options) {
  if (options.header) {
    find_header(name, columns);
  } else {
    number_columns(name, columns);
  }
}

void TableReader::find_header(const std::string& name, const Fields& columns) {
  const Fields names = folded(columns);
  Fields widest;
  for (int64_t above = 0; !parser_;) {
    if (above > max_title_lines || lines_.peek() == nullptr) {
      widest.resize(std::min<size_t>(widest.size(), 20));
      fail(
          "{}: no header names the columns \"{}\" within the limit of {} lines above it; the "
          "likeliest line has \"{:.300}\". If there is no header, use {} and number the columns "
          "from 1",
          name, fmt::format("{}", fmt::join(columns, "\" and \"")), max_title_lines,
          fmt::format("{}", fmt::join(widest, "\", \"")), options_.no_header_option);
    }
    size_t title_lines = 1;  // all that one quote spans, so that no header is found inside it
    size_t header_lines = 0;
    for (const char separator : {',', ';', '\t'}) {
      auto parser = std::make_unique<Parser>(separator, options_.quotes);
      const size_t lines = try_row(*parser);
      if (lines == 0) continue;
      title_lines = std::max(title_lines, lines);
      const Fields found = folded(parser->take());
      const auto is_found = [&](const std::string& column) {
        return std::count(found.begin(), found.end(), column) > 0;
      };
      if (found.size() > widest.size()) widest = found;
      if (found.size() <= header_.size() || !std::all_of(names.begin(), names.end(), is_found))
        continue;
      header_ = found;
      header_lines = lines;
      parser_ = std::move(parser);
    }
    const size_t taken = parser_ ? header_lines : title_lines;
    for (size_t i = 0; i < taken; ++i, ++above) {
      lines_.next();
      if (i == 0) place_ = lines_.place();
    }
  }
  for (const std::string& column : names) {
    require(std::count(header_.begin(), header_.end(), column) == 1,
            "{}: two columns are named \"{}\"; rename one", place_, column);
    wanted_.push_back(std::find(header_.begin(), header_.end(), column) - header_.begin());
  }
}

void TableReader::number_columns(const std::string& name, const Fields& columns) {
  for (const std::string& column : columns) {
    size_t number = 0;
    const char* const end = column.data() + column.size();
    require(std::from_chars(column.data(), end, number).ptr == end && number > 0,
            "{}: with {}, a column is a number from 1; got \"{}\"", name, options_.no_header_option,
            column);
    wanted_.push_back(number - 1);
  }
  if (const std::string* first = lines_.peek();
      first && first->size() == 5 && first->starts_with("sep="))
    lines_.next();  // a note for Excel, and no row
  // The separator splits the most rows as it does the first. A tie goes to the rarest in text.
  char best = '\t';
  int64_t most = 0;
  for (const char separator : {'\t', ';', ','}) {
    const std::vector<size_t> widths = first_widths(separator);
    if (widths.empty() || widths[0] == 1) continue;
    const int64_t alike = std::count(widths.begin(), widths.end(), widths[0]);
    if (alike <= most) continue;
    best = separator;
    most = alike;
  }
  parser_ = std::make_unique<Parser>(best, options_.quotes);
}

std::vector<size_t> TableReader::first_widths(char separator) {
  std::vector<size_t> widths;
  size_t bytes = 0;
  for (size_t line = 0; line < max_title_lines && bytes <= max_line_bytes && lines_.peek(line);) {
    // Quotes that do not close are passed over here, and refused when their row is read.
    Parser parser(separator, options_.quotes);
    const size_t lines = try_row(parser, line);
    const Fields fields = parser.take();
    if (lines > 0 && !is_blank(fields)) widths.push_back(fields.size());
    for (const size_t end = line + std::max<size_t>(lines, 1); line < end; ++line)
      bytes += lines_.peek(line)->size();
  }
  return widths;
}

TableReader::TableReader(TableReader&&) noexcept = default;
TableReader& TableReader::operator=(TableReader&&) noexcept = default;
TableReader::~TableReader() = default;

size_t TableReader::try_row(Parser& parser, size_t skipped) {
  size_t bytes = 0;
  for (size_t i = 0; i <= max_title_lines && bytes <= max_line_bytes; ++i) {
    const std::string* const line = lines_.peek(skipped + i);
    if (line == nullptr) break;
    const Parser::Status status = parser.feed(*line);
    if (status == Parser::Status::Complete) return i + 1;
    if (status == Parser::Status::Malformed) break;
    bytes += line->size();
  }
  return 0;
}

std::optional<Fields> TableReader::next_record() {
  if (lines_.peek() == nullptr) return std::nullopt;
  row_has_quote_ = lines_.peek()->find('"') != std::string::npos;
  for (size_t bytes = 0; lines_.peek() != nullptr;) {
    std::string line = *lines_.next();
    if (bytes == 0) place_ = lines_.place();
    bytes += line.size() + 1;
    require(bytes <= max_line_bytes + 1,
            "{}: the row is longer than the limit of {} bytes; is a quote left open? If quotes are "
            "ordinary characters, use {}",
            place_, max_line_bytes, options_.no_quotes_option);
    const Parser::Status status = parser_->feed(std::move(line));
    if (status == Parser::Status::Complete) return parser_->take();
    if (status == Parser::Status::Malformed) break;
  }
  fail(
      "{}: a quote is left open; put a field that starts with one in quotes, and double those "
      "inside it. If quotes are ordinary characters, use {}",
      place_, options_.no_quotes_option);
}

std::string TableReader::advice(bool too_many) const {
  if (!options_.quotes)
    return too_many ? fmt::format("; with {}, no field can hold the separator",
                                  options_.no_quotes_option)
                    : "";
  std::string text = too_many ? "; put a field that holds the separator in quotes" : "";
  if (row_has_quote_)
    text += ". If quotes are ordinary characters, use " + options_.no_quotes_option;
  return text;
}

std::optional<Fields> TableReader::next() {
  while (const std::optional<Fields> fields = next_record()) {
    if (is_blank(*fields)) continue;
    // Empty fields past the header's are trailing separators if every row has them, or if the last
    // column is a wanted one. Otherwise a separator inside a field may have shifted the rest.
    const size_t width = std::max(fields->size(), header_.size());
    if (first_width_ == 0) first_width_ = width;
    const size_t columns = options_.header ? header_.size() : first_width_;
    const bool ends_wanted = std::count(wanted_.begin(), wanted_.end(), columns - 1) > 0;
    if (!ends_wanted && width != first_width_)
      fail("{}: the row has {} fields, but the first has {}{}", place_, fields->size(),
           first_width_, advice(options_.header || width > first_width_));
    const bool spills = width > columns && !is_blank(std::span(*fields).subspan(columns));
    Fields row;
    bool repeats_header = options_.header;
    for (const size_t column : wanted_) {
      if (column >= columns)
        fail("{}: there is no column {}, since the row has {} fields{}", place_, column + 1,
             columns, advice(false));
      if (column >= fields->size() || spills)
        fail("{}: the row has {} fields, but the {} has {}{}", place_, fields->size(),
             options_.header ? "header" : "first", columns, advice(spills));
      row.push_back((*fields)[column]);
      repeats_header = repeats_header && collapse_spaces(fold_case(row.back())) == header_[column];
    }
    if (!repeats_header || folded(*fields) != header_) return row;
  }
  return std::nullopt;
}

}  // namespace spool::data
