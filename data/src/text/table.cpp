#include "spool/data/table.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "spool/autograd/error.hpp"

namespace spool::data {

using Fields = std::vector<std::string>;

/// libcsv, fed one line at a time.
class TableReader::Parser {
 public:
  explicit Parser(char separator) {
    csv_init(&csv_, 0);
    csv_set_delim(&csv_, separator);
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

TableReader::TableReader(std::istream& input, std::string name, const Fields& columns)
    : lines_(input, name) {
  const Fields names = folded(columns);
  Fields widest;
  for (int64_t above = 0; !parser_;) {
    if (above > max_title_lines || peek(0) == nullptr) {
      widest.resize(std::min<size_t>(widest.size(), 20));
      fail(
          "{}: no header names the columns \"{}\" within the limit of {} lines above it; the "
          "likeliest line has \"{:.300}\"",
          name, fmt::format("{}", fmt::join(columns, "\" and \"")), max_title_lines,
          fmt::format("{}", fmt::join(widest, "\", \"")));
    }
    size_t title_lines = 1;  // all that one quote spans, so that no header is found inside it
    size_t header_lines = 0;
    for (const char separator : {',', ';', '\t'}) {
      auto parser = std::make_unique<Parser>(separator);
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
    place_ = ahead_.front().place;
    for (size_t left = parser_ ? header_lines : title_lines; left > 0; --left, ++above)
      ahead_.pop_front();
  }
  for (const std::string& column : names) {
    require(std::count(header_.begin(), header_.end(), column) == 1,
            "{}: two columns are named \"{}\"; rename one", place_, column);
    wanted_.push_back(std::find(header_.begin(), header_.end(), column) - header_.begin());
  }
}

TableReader::TableReader(TableReader&&) noexcept = default;
TableReader& TableReader::operator=(TableReader&&) noexcept = default;
TableReader::~TableReader() = default;

const TableReader::Line* TableReader::peek(size_t skipped) {
  while (ahead_.size() <= skipped) {
    std::optional<std::string> text = lines_.next();
    if (!text) return nullptr;
    ahead_.push_back({std::move(*text), lines_.place()});
  }
  return &ahead_[skipped];
}

size_t TableReader::try_row(Parser& parser) {
  size_t bytes = 0;
  for (size_t i = 0; i <= max_title_lines && bytes <= max_line_bytes && peek(i) != nullptr; ++i) {
    const Parser::Status status = parser.feed(ahead_[i].text);
    if (status == Parser::Status::Complete) return i + 1;
    if (status == Parser::Status::Malformed) break;
    bytes += ahead_[i].text.size();
  }
  return 0;
}

std::optional<Fields> TableReader::next_record() {
  if (peek(0) == nullptr) return std::nullopt;
  place_ = ahead_.front().place;
  for (size_t bytes = 0; peek(0) != nullptr;) {
    std::string line = std::move(ahead_.front().text);
    ahead_.pop_front();
    bytes += line.size() + 1;
    require(bytes <= max_line_bytes + 1,
            "{}: the row is longer than the limit of {} bytes; is a quote left open?", place_,
            max_line_bytes);
    const Parser::Status status = parser_->feed(std::move(line));
    if (status == Parser::Status::Complete) return parser_->take();
    if (status == Parser::Status::Malformed) break;
  }
  fail(
      "{}: a quote is left open; put a field that starts with one in quotes, and double those "
      "inside it",
      place_);
}

std::optional<Fields> TableReader::next() {
  while (const std::optional<Fields> fields = next_record()) {
    if (is_blank(*fields)) continue;
    // Empty fields past the header's are trailing separators if every row has them, or if the last
    // column is a wanted one. Otherwise a separator inside a field may have shifted the rest.
    const size_t width = std::max(fields->size(), header_.size());
    const bool ends_wanted = std::count(wanted_.begin(), wanted_.end(), header_.size() - 1) > 0;
    if (first_width_ == 0) first_width_ = width;
    require(ends_wanted || width == first_width_,
            "{}: the row has {} fields, but the first has {}; put a field that holds the separator "
            "in quotes",
            place_, fields->size(), first_width_);
    const bool spills =
        width > header_.size() && !is_blank(std::span(*fields).subspan(header_.size()));
    Fields row;
    bool repeats_header = true;
    for (const size_t column : wanted_) {
      require(column < fields->size() && !spills,
              "{}: the row has {} fields, but the header has {}{}", place_, fields->size(),
              header_.size(), spills ? "; put a field that holds the separator in quotes" : "");
      row.push_back((*fields)[column]);
      repeats_header = repeats_header && collapse_spaces(fold_case(row.back())) == header_[column];
    }
    if (!repeats_header || folded(*fields) != header_) return row;
  }
  return std::nullopt;
}

}  // namespace spool::data
