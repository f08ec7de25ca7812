#include "spool/data/tagged.hpp"

#include <algorithm>

#include "text/fields.hpp"

namespace spool::data {
namespace {

/// Any wide line that starts with a number counts, so that damaged CoNLL-U is refused. But columns
/// that were chosen by number make a column file of all that does not have 10.
bool looks_like_conllu(LineReader& lines, const TaggedOptions& options) {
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
    if ((options.word_column || options.tag_column) && (tabs < 9 || fields.size() > 10))
      return false;
    return std::max(fields.size(), tabs + 1) >= many_fields &&
           trim(fields[0]).find_first_not_of("0123456789-.") == std::string::npos;
  }
  return false;
}

std::variant<ConlluReader, ColumnReader> reader_for(LineReader lines,
                                                    const TaggedOptions& options) {
  if (options.format == TaggedFormat::Detect ? looks_like_conllu(lines, options)
                                             : options.format == TaggedFormat::Conllu)
    return ConlluReader(std::move(lines), options);
  return ColumnReader(std::move(lines), options);
}

}  // namespace

TaggedReader::TaggedReader(std::istream& input, std::string name, const TaggedOptions& options)
    : reader_(reader_for(LineReader(input, std::move(name)), options)) {}

int64_t TaggedReader::wordless_lines() const {
  const auto* columns = std::get_if<ColumnReader>(&reader_);
  return columns != nullptr ? columns->wordless_lines() : 0;
}

std::optional<TaggedSentence> TaggedReader::next() {
  return std::visit([](auto& reader) { return reader.next(); }, reader_);
}

TaggedFormat TaggedReader::format() const {
  return std::holds_alternative<ColumnReader>(reader_) ? TaggedFormat::Columns
                                                       : TaggedFormat::Conllu;
}

}  // namespace spool::data
