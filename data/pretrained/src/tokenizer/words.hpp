#pragma once

#include "tokenizer/scheme.hpp"

namespace spool::data {

struct WordRules {
  bool lowercase;
  bool strip_accents;
  bool split_cjk;
};

/// `text` as BERT cleans it: without control characters, and with plain spaces.
Normalized bert_normalized(std::string_view text, const WordRules& rules);

/// Cuts normalized text at spaces and around punctuation.
std::vector<std::string_view> bert_words(std::string_view normalized);

}  // namespace spool::data
