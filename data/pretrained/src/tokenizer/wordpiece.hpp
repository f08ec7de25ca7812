#pragma once

#include "tokenizer/words.hpp"

namespace spool::data {

/// BERT's tokenizer.
struct WordPiece final : Scheme {
  Normalized normalize(std::string_view text) const override {
    return bert_normalized(text, rules);
  }
  std::vector<Piece> split(std::string_view plain) const override;
  void append(std::string& text, const std::string& token, bool is_added) const override;

  WordRules rules{};
};

}  // namespace spool::data
