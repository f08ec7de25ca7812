// Column files: finding their layout, and telling their comments from words that start with #.
#include <algorithm>
#include <charconv>

#include "spool/autograd/error.hpp"
#include "spool/data/tagged.hpp"
#include "spool/data/text_metrics.hpp"
#include "text/fields.hpp"

namespace spool::data {
namespace {

using Columns = std::vector<std::string_view>;

constexpr size_t most_lines_between = 100;

bool ends_sentence(std::string_view line) {
  const std::string text = trim(line);
  return text.empty() ||
         (text.starts_with("-DOCSTART-") && trim(columns_of(text)[0]) == "-DOCSTART-");
}

size_t filled_in(const Columns& fields) { return fields.size() - std::ranges::count(fields, ""); }

/// `# sent_id = 1`, `# id 1` and `#id=1` could not be a word's line.
bool is_plainly_comment(std::string_view line, const Columns& fields) {
  if (!line.starts_with("# ")) return fields.size() == 1 && line.find('=', 2) != line.npos;
  return fields[0] != "#" || (fields.size() > 1 && fields[1] == "id") ||
         line.find('=', 3) != line.npos;
}

/// Small letters after the first field, other than in a span's tag.
bool has_prose(const Columns& fields) {
  return std::any_of(fields.begin() + 1, fields.end(), [](std::string_view field) {
    return std::ranges::any_of(field, [](char c) { return c >= 'a' && c <= 'z'; }) &&
           !are_span_tags({"B", std::string(field)});
  });
}

/// Such as `word tag`, which a spreadsheet or pandas puts first.
bool is_header(const Columns& fields) {
  const auto names = [&](std::initializer_list<std::string_view> usual) {
    return std::ranges::any_of(fields, [&](std::string_view field) {
      return std::ranges::count(usual, fold_case(field)) > 0;
    });
  };
  return names({"word", "words", "token", "tokens", "form"}) &&
         names({"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "upos", "pos_tag"});
}

std::optional<int64_t> number_in(std::string_view field) {
  int64_t number = 0;
  if (!is_number(field) || field.size() > 18) return std::nullopt;
  std::from_chars(field.data(), field.data() + field.size(), number);
  return number;
}

/// The fields of the sentence that starts so many lines ahead. They last until its lines are taken.
std::vector<Columns> rows_ahead(LineReader& lines, size_t first) {
  std::vector<Columns> rows;
  for (size_t bytes = 0; rows.size() < max_sentence_words && bytes < max_sentence_bytes;) {
    const std::string* line = lines.peek(first + rows.size());
    if (line == nullptr || ends_sentence(*line)) break;
    bytes += line->size();
    rows.push_back(columns_of(*line));
  }
  return rows;
}

/// Whether the first column counts the words. One word alone shows nothing, so then the next does.
bool counts_words(LineReader& lines, size_t first) {
  const std::optional<int64_t> start = number_in(columns_of(*lines.peek(first))[0]);
  if (!start) return false;
  const std::vector<Columns> rows = rows_ahead(lines, first);
  for (int64_t expected = *start; const Columns& row : rows) {
    if (number_in(row[0]) != expected++) return false;
  }
  // In `1990 B-DATE` and `1991 O`, the numbers are the words.
  const auto is_tagged_number = [](const Columns& row) {
    const auto is_ascii = [](char c) { return (c & 0x80) == 0; };
    return filled_in(row) == 2 && !has_prose(row) && std::ranges::all_of(row.back(), is_ascii);
  };
  if (std::ranges::all_of(rows, is_tagged_number)) return false;
  if (rows.size() > 1) return true;
  for (size_t i = first + 1; i < first + most_lines_between && lines.peek(i) != nullptr; ++i) {
    const std::string& line = *lines.peek(i);
    if (ends_sentence(line) || line.starts_with('#')) continue;
    const std::optional<int64_t> next = number_in(columns_of(line)[0]);
    return *start <= 1 && (next == start || next == *start + 1);
  }
  return false;
}

bool holds_span_tags(const std::vector<Columns>& rows, size_t column) {
  std::vector<std::string> tags{"B"};  // so that a sentence of only O counts
  for (const Columns& row : rows) tags.emplace_back(column < row.size() ? row[column] : "");
  return are_span_tags(tags);
}

}  // namespace

/// Lines that start with # may be comments, so they count only if their sentence has no others.
std::optional<size_t> ColumnReader::find_first_word() {
  std::optional<size_t> hashed;
  size_t bytes = 0;
  for (size_t i = 0; i < max_sentence_words && bytes < max_sentence_bytes && lines_.peek(i); ++i) {
    const std::string& line = *lines_.peek(i);
    bytes += line.size();
    if (ends_sentence(line)) break;
    const Fields fields = columns_of(line);
    if (is_header(fields)) continue;
    if (!line.starts_with('#') && (!fields[0].empty() || filled_in(fields) > 1)) return i;
    if (!hashed && line.starts_with('#') && !is_plainly_comment(line, fields) &&
        (!line.starts_with("# ") || fields.size() == 2))
      hashed = i;
  }
  return hashed;
}

void ColumnReader::find_layout(size_t first) {
  const std::string& line = *lines_.peek(first);
  const std::string place = lines_.place_after(first + 1);
  const Fields fields = columns_of(line);
  Layout& found = layout_;
  found = {fields.size(), filled_in(fields), line.find('\t') != std::string::npos,
           has_prose(fields)};
  found.numbered = !options_.word_column && fields.size() > 1 && options_.tag_column != 2 &&
                   counts_words(lines_, first);
  const size_t usual =
      found.numbered ? 1
                     : std::ranges::find_if_not(fields, &std::string_view::empty) - fields.begin();
  found.word =
      chosen_column(options_.word_column, options_.word_column_option, fields.size(), place)
          .value_or(usual);
  found.tag = chosen_column(options_.tag_column, options_.tag_column_option, fields.size(), place);
  require(found.tag != found.word,
          "{}: column {} cannot be both the word and the tag; set {} and {}", place, found.word + 1,
          options_.word_column_option, options_.tag_column_option);
  if (found.tag || !found.numbered || fields.size() <= 3) return;

  // Numbered formats have no one place for the tag: GermEval's and Universal NER's follows the
  // word.
  const std::vector<Columns> rows = rows_ahead(lines_, first);
  if (holds_span_tags(rows, 2)) found.tag = 2;
  require(
      found.tag || holds_span_tags(rows, fields.size() - 1),
      "{}: the words are numbered, and any of columns 3 to {} could be the tag; say which with {}",
      place, fields.size(), options_.tag_column_option);
}

/// Asked only above a sentence's first word. A header counts as one. A line that starts with # is a
/// word if it fits.
bool ColumnReader::is_comment(std::string_view line, const Fields& fields) const {
  if (!line.starts_with('#')) return is_header(fields);
  if (layout_.width == 0 || layout_.word > 0 || is_plainly_comment(line, fields)) return true;
  if (line.starts_with("# ") && (layout_.has_tabs || layout_.width == 1) &&
      line.find('\t') == std::string_view::npos)
    return true;
  if (fields[0] == "#" && has_prose(fields) && !layout_.has_prose) return true;
  // A line that would fit once the words have tags is no comment, or tagging would change its kind.
  const bool fits = fields.size() == layout_.width || filled_in(fields) == layout_.filled ||
                    (layout_.filled == 1 && filled_in(fields) == 2);
  return !fits && (fields.size() > 1 || fields[0] == "#");
}

void ColumnReader::add_word(TaggedSentence& sentence, std::string_view line, Fields fields) {
  size_t word = layout_.word;
  const bool has_no_word = layout_.width != 1 && fields[0].empty() && filled_in(fields) == 1;
  if (has_no_word || (fields.size() == layout_.width && fields[word].empty())) {
    ++wordless_lines_;
    return;
  }
  if (fields.size() != layout_.width) {
    // Extra tabs only line the columns up, unless a column was chosen by its number.
    require(filled_in(fields) == layout_.filled && !options_.word_column && !layout_.tag,
            "{}: the line has {} fields, but the first word's has {}; each word needs a line like "
            "that, and a comment goes above a sentence",
            lines_.place(), fields.size(), layout_.width);
    std::erase(fields, "");
    word = layout_.numbered ? 1 : 0;
  }
  require(
      !layout_.numbered || fields[0].find_first_not_of("0123456789.-") == std::string_view::npos,
      "{}: the first sentence's words were numbered, but this one is not; if those numbers were "
      "words, set {} to 1",
      lines_.place(), options_.word_column_option);
  std::optional<size_t> tag = layout_.tag;
  if (!tag && word + 1 < fields.size()) tag = fields.size() - 1;
  sentence.add_word(lines_, line, fields, word, tag);
}

std::optional<TaggedSentence> ColumnReader::next() {
  if (layout_.width == 0) {
    if (const std::optional<size_t> first = find_first_word()) find_layout(*first);
  }
  TaggedSentence sentence;
  while (const std::optional<std::string> line = lines_.next()) {
    const bool ends = ends_sentence(*line);
    if (const Fields fields = columns_of(*line);
        !ends && !(sentence.words_.empty() && is_comment(*line, fields)))
      add_word(sentence, *line, fields);
    sentence.add_line(lines_, *line);
    if (ends) break;
  }
  if (sentence.text_.empty()) return std::nullopt;
  return sentence;
}

}  // namespace spool::data
