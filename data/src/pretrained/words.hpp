#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spool::data {

struct WordRules {
  bool lowercase;
  bool strip_accents;
  bool split_cjk;
};

/// Cleans `text` as BERT does, and cuts it at spaces and around punctuation.
std::vector<std::string> bert_words(std::string_view text, const WordRules& rules);

}  // namespace spool::data
