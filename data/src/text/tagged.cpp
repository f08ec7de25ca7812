#include "spool/data/tagged.hpp"

#include <algorithm>

#include "spool/autograd/error.hpp"

namespace spool::data {
namespace {

/// Where a line has tabs, the word runs to the first, and so may hold spaces.
std::vector<std::string_view> columns_of(std::string_view line) {
  constexpr std::string_view blanks = " \t";
  line = line.substr(0, line.find_last_not_of(blanks) + 1);
  std::vector<std::string_view> fields;
  for (size_t start = line.find_first_not_of(blanks); start != std::string_view::npos;) {
    size_t end = fields.empty() ? line.find('\t', start) : std::string_view::npos;
    if (end == std::string_view::npos) end = line.find_first_of(blanks, start);
    fields.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(blanks, end);
  }
  return fields;
}

/// Whatever numbers its words counts, so that damaged CoNLL-U is refused, and not read as a
/// sentence of numbers.
bool looks_like_conllu(LineReader& lines) {
  constexpr size_t many_fields = 8;
  size_t bytes = 0;
  for (size_t i = 0; i < max_sentence_words && bytes <= max_sentence_bytes && lines.peek(i); ++i) {
    bytes += lines.peek(i)->size();
    const std::string line = trim(*lines.peek(i));
    if (line.starts_with('#') && fold_case(trim(line.substr(1))).starts_with("global.columns"))
      return true;
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string_view> fields = columns_of(line);
    const auto tabs = static_cast<size_t>(std::ranges::count(*lines.peek(i), '\t'));
    if (std::max(fields.size(), tabs + 1) >= many_fields)
      return trim(fields[0]).find_first_not_of("0123456789-.") == std::string::npos;
    if (fields.size() < 3 || fields[0] != "1" || !lines.peek(i + 1)) return false;
    const std::vector<std::string_view> second = columns_of(*lines.peek(i + 1));
    return !second.empty() && second[0] == "2";
  }
  return true;
}

std::variant<ConlluReader, ColumnReader> reader_for(LineReader lines, TaggedFormat format) {
  if (format == TaggedFormat::Detect ? looks_like_conllu(lines) : format == TaggedFormat::Conllu)
    return ConlluReader(std::move(lines));
  return ColumnReader(std::move(lines));
}

}  // namespace

std::optional<TaggedSentence> ColumnReader::next() {
  TaggedSentence sentence;
  while (const std::optional<std::string> line = lines_.next()) {
    const std::vector<std::string_view> fields = columns_of(*line);
    if (trim(*line).empty() || trim(fields[0]) == "-DOCSTART-") {
      sentence.add_line(lines_, *line);
      break;
    }
    if (width_ == 0) width_ = fields.size();
    if (fields.size() != width_)
      fail(
          "{}: the line has {} fields, but the first word's has {}; each line needs one word first "
          "and its tag last, and there are no comments",
          lines_.place(), fields.size(), width_);
    const std::string_view tag = width_ > 1 ? fields.back() : fields[0].substr(fields[0].size());
    sentence.add_word(lines_, fields[0], tag,
                      {static_cast<size_t>(tag.data() - line->data()), tag.size(), width_ == 1});
    sentence.add_line(lines_, *line);
  }
  if (sentence.text_.empty()) return std::nullopt;
  return sentence;
}

TaggedReader::TaggedReader(std::istream& input, std::string name, const TaggedOptions& options)
    : reader_(reader_for(LineReader(input, std::move(name)), options.format)) {}

std::optional<TaggedSentence> TaggedReader::next() {
  return std::visit([](auto& reader) { return reader.next(); }, reader_);
}

TaggedFormat TaggedReader::format() const {
  return std::holds_alternative<ColumnReader>(reader_) ? TaggedFormat::Columns
                                                       : TaggedFormat::Conllu;
}

}  // namespace spool::data
