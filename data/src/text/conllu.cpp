#include "spool/data/conllu.hpp"

#include <algorithm>

#include "spool/autograd/error.hpp"

namespace spool::data {
namespace {

constexpr size_t columns = 10;
constexpr size_t form_column = 1;
constexpr size_t upos_column = 3;

std::vector<std::string_view> fields_of(std::string_view line) {
  std::vector<std::string_view> fields;
  for (size_t start = 0; start <= line.size(); start += fields.back().size() + 1)
    fields.push_back(line.substr(start, line.find('\t', start) - start));
  while (fields.size() > columns && trim(fields.back()).empty()) fields.pop_back();
  return fields;
}

bool is_number(std::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](char c) { return c >= '0' && c <= '9'; });
}

/// Whether this is a multiword token's "1-2" or an empty node's "1.1".
bool is_pair_of_numbers(std::string_view id) {
  const size_t middle = id.find_first_of("-.");
  return middle != std::string_view::npos && is_number(id.substr(0, middle)) &&
         is_number(id.substr(middle + 1));
}

}  // namespace

std::string ConlluSentence::with_upos(const std::vector<std::string>& tags) const {
  require(tags.size() == words_.size(), "with_upos: got {} tags for {} words", tags.size(),
          words_.size());
  std::string result;
  size_t copied = 0;
  for (size_t i = 0; i < tags.size(); ++i) {
    require(!tags[i].empty() && tags[i].find_first_of("\t\r\n") == std::string::npos,
            "with_upos: a tag must not be empty, or hold a tab or a line end");
    result.append(text_, copied, upos_spans_[i].first - copied).append(tags[i]);
    copied = upos_spans_[i].second;
  }
  return result.append(text_, copied);
}

void ConlluReader::add_token(ConlluSentence& sentence, std::string_view line) const {
  const std::vector<std::string_view> fields = fields_of(line);
  const std::string place = lines_.place();
  require(fields.size() == columns,
          "{}: expected {} fields with tabs between them, or a comment that starts with #; got {}",
          place, columns, fields.size());
  const std::string id = trim(fields[0]);
  if (is_pair_of_numbers(id)) return;
  const size_t expected = sentence.words_.size() + 1;
  require(id == std::to_string(expected),
          "{}: expected word {} of a sentence, got the ID \"{}\"; an empty line goes between "
          "sentences, and nowhere else",
          place, expected, id);
  require(expected <= max_sentence_words, "{}: the sentence is longer than the limit of {} words",
          place, max_sentence_words);
  ConlluWord word{normalize(collapse_spaces(fields[form_column])),
                  normalize(trim(fields[upos_column])), place};
  if (word.form.empty()) word.form = fields[form_column];  // a space can be a word
  require(!word.form.empty(), "{}: the word's FORM is empty", place);
  sentence.words_.push_back(std::move(word));
  const size_t start =
      sentence.text_.size() + static_cast<size_t>(fields[upos_column].data() - line.data());
  sentence.upos_spans_.emplace_back(start, start + fields[upos_column].size());
}

std::optional<ConlluSentence> ConlluReader::next() {
  ConlluSentence sentence;
  while (const std::optional<std::string> line = lines_.next()) {
    const std::string content = trim(*line);
    sentence.text_ += lines_.mark();
    if (!content.empty() && !content.starts_with('#')) add_token(sentence, *line);
    sentence.text_.append(*line).append(lines_.ending());
    if (content.empty()) break;
    if (sentence.text_.size() > max_sentence_bytes)
      fail("{}: the sentence is longer than the limit of {} bytes", lines_.place(),
           max_sentence_bytes);
  }
  if (sentence.text_.empty()) return std::nullopt;
  return sentence;
}

}  // namespace spool::data
