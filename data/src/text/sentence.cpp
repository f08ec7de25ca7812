#include "spool/data/sentence.hpp"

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
    result.append(text_, copied, slots_[i].start - copied);
    result.append(slots_[i].needs_tab ? "\t" : "").append(tags[i]);
    copied = slots_[i].start + slots_[i].size;
  }
  return result.append(text_, copied);
}

void TaggedSentence::add_word(const LineReader& lines, std::string_view form, std::string_view tag,
                              Slot slot) {
  TaggedWord word{normalize(collapse_spaces(form)), normalize(trim(tag)), lines.place()};
  require(words_.size() < max_sentence_words,
          "{}: the sentence is longer than the limit of {} words", word.place, max_sentence_words);
  if (word.form.empty()) word.form = form;  // a space can be a word
  words_.push_back(std::move(word));
  slot.start += text_.size() + lines.mark().size();
  slots_.push_back(slot);
}

void TaggedSentence::add_line(const LineReader& lines, std::string_view line) {
  text_.append(lines.mark()).append(line).append(lines.ending());
  if (text_.size() > max_sentence_bytes && !trim(line).empty())
    fail("{}: the sentence is longer than the limit of {} bytes", lines.place(),
         max_sentence_bytes);
}

}  // namespace spool::data
