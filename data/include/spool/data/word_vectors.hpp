#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>

#include "spool/data/vocabulary.hpp"

namespace spool::nn {
class Embedding;
}

namespace spool::data {

struct WordVectorsOptions {
  /// For a vocabulary that was folded: failing those, a token takes a word that folds to it.
  bool fold_case = false;
};

/// Copies GloVe, word2vec or fastText text vectors into the rows of `vocabulary`'s tokens, and
/// returns how many tokens it found. Other rows keep their values, as all do after an Error. A
/// token takes the first vector of its very spelling, or else of one that is the same in normal
/// form C.
int64_t load_word_vectors(const std::filesystem::path& path, const Vocabulary& vocabulary,
                          nn::Embedding& embedding, const WordVectorsOptions& options = {});
/// The same from a stream. `name` is what errors call it.
int64_t load_word_vectors(std::istream& input, const std::string& name,
                          const Vocabulary& vocabulary, nn::Embedding& embedding,
                          const WordVectorsOptions& options = {});

}  // namespace spool::data
