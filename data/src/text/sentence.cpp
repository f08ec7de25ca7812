#include "spool/data/sentence.hpp"

#include <algorithm>

#include "spool/autograd/error.hpp"

namespace spool::data {

std::string TaggedSentence::with_tags(const std::vector<std::string>& tags) const {
  require(tags.size() == words_.size(), "cannot retag a sentence: got {} tags for {} words",
          tags.size(), words_.size());
  std::string result;
  size_t copied = 0;
  for (size_t i = 0; i < tags.size(); ++i) {
    require(!tags[i].empty() && tags[i].find_first_of("\t\r\n") == std::string::npos,
            "{}: a tag must not be empty, or hold a tab or a line end", words_[i].place);
    const Slot& slot = slots_[i];
    const auto line =
        std::string_view(text_).substr(slot.line_start, slot.line_end - slot.line_start);
    std::string before = text_.substr(slot.line_start, slot.tag_start - slot.line_start);
    std::string after = text_.substr(slot.tag_end, slot.line_end - slot.tag_end);
    if (slot.needs_tab) before += '\t';
    // Tabs and spaces cannot both part one line's fields.
    const bool has_spaces = fields_[i].size() > 1 && line.find('\t') == std::string_view::npos;
    if (has_spaces && (slot.needs_tab || tags[i].find(' ') != std::string::npos)) {
      for (std::string* part : {&before, &after}) std::ranges::replace(*part, ' ', '\t');
    }
    result.append(text_, copied, slot.line_start - copied).append(before + tags[i] + after);
    copied = slot.line_end;
  }
  return result.append(text_, copied);
}

std::vector<std::string> TaggedSentence::column(int64_t number) const {
  std::vector<std::string> values;
  for (const std::vector<std::string>& fields : fields_) {
    require(number >= 1 && number <= std::ssize(fields),
            "{}: there is no column {}, since the line has {} fields", words_[values.size()].place,
            number, fields.size());
    values.push_back(normalize(trim(fields[number - 1])));
  }
  return values;
}

void TaggedSentence::add_word(const LineReader& lines, std::string_view line,
                              const std::vector<std::string_view>& fields, size_t word_column,
                              std::optional<size_t> tag_column) {
  const std::string_view form = fields[word_column];
  const std::string_view tag =
      tag_column ? fields[*tag_column] : fields.back().substr(fields.back().size());
  TaggedWord word{normalize(collapse_spaces(form)), normalize(trim(tag)), lines.place()};
  require(words_.size() < max_sentence_words,
          "{}: the sentence is longer than the limit of {} words", word.place, max_sentence_words);
  if (word.form.empty()) word.form = form;  // a space can be a word
  words_.push_back(std::move(word));
  const size_t start = text_.size() + lines.mark().size();
  const size_t tag_start = start + static_cast<size_t>(tag.data() - line.data());
  slots_.push_back({start, start + line.size(), tag_start, tag_start + tag.size(), !tag_column});
  fields_.emplace_back(fields.begin(), fields.end());
}

void TaggedSentence::add_line(const LineReader& lines, std::string_view line) {
  text_.append(lines.mark()).append(line).append(lines.ending());
  if (text_.size() > max_sentence_bytes && !trim(line).empty())
    fail("{}: the sentence is longer than the limit of {} bytes", lines.place(),
         max_sentence_bytes);
}

}  // namespace spool::data
