#pragma once

#include <spool/data.hpp>

#include "common/tagged_files.hpp"

namespace tagger {

using namespace spool;

inline constexpr size_t max_word_characters = 10'000;
inline const data::VocabularyOptions with_unknown{.unknown = "<unknown>"};

using examples::Sentence;

/// One sentence as ids.
struct Sample {
  Tensor words;
  std::vector<Tensor> spellings;
  Tensor tags{};
};

struct Lexicon {
  /// Words seen only once count as unknown, so that the model learns to spell those out.
  static Lexicon of(const std::vector<Sentence>& sentences);

  /// Without its tags.
  Sample encode(const Sentence& sentence) const;

  data::Vocabulary words{with_unknown};
  data::Vocabulary letters{with_unknown};
  data::Vocabulary tags;
};

/// A tag that `tags` lacks is added to it.
std::vector<Sample> encode_tagged(const std::vector<Sentence>& sentences, const Lexicon& lexicon,
                                  data::Vocabulary& tags);

struct Batch {
  nn::PackedSequence words;
  /// A sequence of letters for each word, sentence after sentence. They come in groups of at most
  /// `max_word_characters` letters, since reading one takes 3 KB for each letter.
  std::vector<nn::PackedSequence> spellings;
};

Batch batch_of(const std::vector<Sample>& samples);
/// The DataLoader's collate_fn: a batch, and its tags.
std::pair<Batch, nn::PackedSequence> collate(const std::vector<Sample>& samples);

}  // namespace tagger
