#include "spool/data/conllu.hpp"

#include <algorithm>

#include "spool/autograd/error.hpp"
#include "text/fields.hpp"

namespace spool::data {
namespace {

std::vector<std::string_view> fields_of(std::string_view line, size_t columns) {
  std::vector<std::string_view> fields = separated(line, '\t');
  while (fields.size() > columns && trim(fields.back()).empty()) fields.pop_back();
  return fields;
}

/// Whether this is a multiword token's "1-2" or an empty node's "1.1".
bool is_pair_of_numbers(std::string_view id) {
  const size_t middle = id.find_first_of("-.");
  return middle != std::string_view::npos && is_number(id.substr(0, middle)) &&
         is_number(id.substr(middle + 1));
}

}  // namespace

bool ConlluReader::is_comment(std::string_view line) const {
  if (!trim(line).starts_with('#')) return false;
  if (columns_.id == 0U) return true;
  const std::vector<std::string_view> fields = fields_of(line, columns_.count);
  return fields.size() != columns_.count || trim(fields.back()).empty();  // "#" can be a word
}

void ConlluReader::read_comment(std::string_view line) {
  const size_t key = line.find('#') + 1;
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos ||
      fold_case(trim(line.substr(key, equals - key))) != "global.columns")
    return;
  const std::string list = collapse_spaces(line.substr(equals + 1));
  std::vector<std::string> names;
  for (const std::string_view name : separated(list, ' ')) names.push_back(fold_case(name));
  std::replace(names.begin(), names.end(), std::string("upostag"), std::string("upos"));
  const auto column = [&](std::string_view name) -> size_t {
    const std::string folded = fold_case(name);
    require(std::count(names.begin(), names.end(), folded) == 1,
            "{}: global.columns must name {} once, but has \"{:.300}\"", lines_.place(), name,
            list);
    return std::find(names.begin(), names.end(), folded) - names.begin();
  };
  const bool numbered = std::count(names.begin(), names.end(), "id") > 0;
  columns_ = {names.size(), numbered ? std::optional(column("ID")) : std::nullopt, column("FORM"),
              column("UPOS")};
}

void ConlluReader::add_token(TaggedSentence& sentence, std::string_view line) const {
  const std::vector<std::string_view> fields = fields_of(line, columns_.count);
  const std::string place = lines_.place();
  require(fields.size() == columns_.count,
          "{}: expected {} fields with tabs between them, or a comment that starts with #; got {}",
          place, columns_.count, fields.size());
  const size_t expected = sentence.words_.size() + 1;
  const std::string id = columns_.id ? trim(fields[*columns_.id]) : std::to_string(expected);
  if (is_pair_of_numbers(id)) return;
  require(id == std::to_string(expected),
          "{}: expected word {} of a sentence, got the ID \"{}\"; an empty line goes between "
          "sentences, and nowhere else",
          place, expected, id);
  const size_t word =
      chosen_column(options_.word_column, options_.word_column_option, fields.size(), place)
          .value_or(columns_.form);
  const size_t tag =
      chosen_column(options_.tag_column, options_.tag_column_option, fields.size(), place)
          .value_or(columns_.upos);
  require(word != tag, "{}: the word and the tag cannot both be column {}", place, word + 1);
  require(!fields[word].empty(), "{}: the word's FORM is empty", place);
  sentence.add_word(lines_, line, fields, word, tag);
}

std::optional<TaggedSentence> ConlluReader::next() {
  TaggedSentence sentence;
  while (const std::optional<std::string> line = lines_.next()) {
    const bool ends = trim(*line).empty();
    if (is_comment(*line)) {
      read_comment(*line);
    } else if (!ends) {
      add_token(sentence, *line);
    }
    sentence.add_line(lines_, *line);
    if (ends) break;
  }
  if (sentence.text_.empty()) return std::nullopt;
  return sentence;
}

}  // namespace spool::data
