#include "spool/data/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "spool/autograd/error.hpp"
#include "text/fields.hpp"
#include "text/table_parser.hpp"

namespace spool::data {

namespace {

Fields folded(Fields names) {
  for (std::string& name : names) name = column_key(name);
  return names;
}

bool is_blank(std::span<const std::string> fields) {
  return std::ranges::all_of(fields, [](const std::string& field) { return trim(field).empty(); });
}

/// The rows above a header, back to an empty one, as one separator splits them.
class RowsAbove {
 public:
  void add(const std::string& line, const Fields& fields, char separator) {
    const auto filled = std::ssize(fields) - std::ranges::count(fields, "");
    if (filled == 0) shapes_.clear();
    if (filled > 1 && !line.starts_with('#'))
      shapes_.emplace(fields.size(), is_spaced(line, separator));
  }

  /// Whether one is as wide as the header. Prose does not count, unless the header looks the same.
  bool hold_data(const std::string& header, size_t width, char separator) const {
    return shapes_.contains({width, false}) ||
           shapes_.contains({width, is_spaced(header, separator)});
  }

 private:
  static bool is_spaced(const std::string& line, char separator) {
    const auto parts = separated(line, separator);
    const auto starts_with_space = [](std::string_view part) { return part.starts_with(' '); };
    return separator != '\t' && std::all_of(parts.begin() + 1, parts.end(), starts_with_space);
  }

  std::set<std::pair<size_t, bool>> shapes_;
};

}  // namespace

TableReader::TableReader(std::istream& input, std::string name, const Fields& columns,
                         const TableOptions& options)
    : lines_(input, name), options_(options), columns_(columns) {
  has_keys_ = starts_as_json();
  if (has_keys_) {
    require(options.header, "{} is JSON Lines, whose keys name its columns; leave out {}", name,
            options.no_header_option);
  } else if (options.header) {
    find_header(name);
  } else {
    number_columns(name);
  }
}

void TableReader::refuse_columns(const std::string& lack, const Fields& found) const {
  std::string advice;
  for (size_t i = 0; i < std::min(columns_.size(), options_.column_options.size()); ++i) {
    if (std::ranges::count(found, column_key(columns_[i])) == 0)
      advice += fmt::format(". To use another column for \"{}\", give {}", columns_[i],
                            options_.column_options[i]);
  }
  if (!has_keys_)
    advice += fmt::format(". If there is no header, use {} and number the columns from 1",
                          options_.no_header_option);
  const auto shown = std::span(found).first(std::min<size_t>(found.size(), 20));
  fail("{} has \"{:.300}\"{}", lack, fmt::to_string(fmt::join(shown, "\", \"")), advice);
}

void TableReader::find_header(const std::string& name) {
  const Fields names = folded(columns_);
  const auto likeness = [&](const Fields& found) {
    const auto is_found = [&](const std::string& column) {
      return std::ranges::count(found, column) > 0;
    };
    return std::pair(std::ranges::count_if(names, is_found), found.size());
  };
  Fields likeliest;
  std::map<char, RowsAbove> rows_above;
  bool is_below_data = false;
  for (int64_t above = 0; !parser_;) {
    if (above > max_title_lines || lines_.peek() == nullptr) {
      refuse_columns(fmt::format("{}: no header names the columns \"{}\" within the limit of {} "
                                 "lines above it; the likeliest line",
                                 name, fmt::join(columns_, "\" and \""), max_title_lines),
                     likeliest);
    }
    size_t title_lines = 1;  // all that one quote spans, so that no header is found inside it
    size_t header_lines = 0;
    for (const char separator : {',', ';', '\t'}) {
      auto parser = std::make_unique<Parser>(separator, options_.quotes);
      const size_t lines = try_row(*parser);
      if (lines == 0) continue;
      title_lines = std::max(title_lines, lines);
      const Fields found = folded(parser->take());
      const bool follows_data =
          rows_above[separator].hold_data(*lines_.peek(), found.size(), separator);
      rows_above[separator].add(*lines_.peek(), found, separator);
      if (likeness(found) > likeness(likeliest)) likeliest = found;
      if (found.size() <= header_.size() || likeness(found).first < std::ssize(names)) continue;
      header_ = found;
      // A header with spaces after its separators shows that they are no part of the fields.
      options_.trims =
          options_.trims || lines_.peek()->find(std::string{separator, ' '}) != std::string::npos;
      header_lines = lines;
      is_below_data = follows_data;
      parser_ = std::move(parser);
    }
    const size_t taken = parser_ ? header_lines : title_lines;
    for (size_t i = 0; i < taken; ++i, ++above) {
      lines_.next();
      if (i == 0) place_ = lines_.place();
    }
  }
  require(
      !is_below_data,
      "{}: full rows stand above the header, as after a sort, and would be lost. Move the header "
      "to the top, or if they are a title, put an empty line below them",
      place_);
  for (const std::string& column : names) {
    require(std::count(header_.begin(), header_.end(), column) == 1,
            "{}: two columns are named \"{}\"; rename one", place_, column);
    wanted_.push_back(std::find(header_.begin(), header_.end(), column) - header_.begin());
  }
}

void TableReader::number_columns(const std::string& name) {
  for (const std::string& column : columns_) {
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
  Fields spanned;
  for (size_t bytes = 0; lines_.peek() != nullptr;) {
    const std::string& line = spanned.emplace_back(*lines_.next());
    if (bytes == 0) place_ = lines_.place();
    bytes += line.size() + 1;
    require(bytes <= max_line_bytes + 1,
            "{}: the row is longer than the limit of {} bytes; is a quote left open? If quotes are "
            "ordinary characters, use {}",
            place_, max_line_bytes, options_.no_quotes_option);
    const Parser::Status status = parser_->feed(line);
    if (status == Parser::Status::Malformed) break;
    if (status == Parser::Status::InsideQuotes) continue;
    Fields fields = parser_->take();
    if (spanned.size() > 1 && parser_->separator() == '\t')
      refuse_swallowed_rows(spanned, fields.size());
    return fields;
  }
  fail(
      "{}: a quote is left open; put a field that starts with one in quotes, and double those "
      "inside it. If quotes are ordinary characters, use {}",
      place_, options_.no_quotes_option);
}

// Most TSV is written with no quoting, so two stray quotes can look like one long field.
void TableReader::refuse_swallowed_rows(const Fields& lines, size_t width) const {
  const auto is_row = [&](const std::string& line) {
    return separated(line, '\t').size() >= width;
  };
  require(
      width == 1 || !is_row(lines.front()) || !is_row(lines.back()),
      "{}: a quote opens a field that runs over {} lines, from one full row to another. If quotes "
      "are ordinary characters, use {}",
      place_, lines.size(), options_.no_quotes_option);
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
  if (has_keys_) return next_object();
  if (!options_.trims && parser_) parser_->keep_spaces();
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
      repeats_header = repeats_header && column_key(row.back()) == header_[column];
    }
    if (!repeats_header || folded(*fields) != header_) return row;
  }
  return std::nullopt;
}

}  // namespace spool::data
