#include "tagger/corpus.hpp"

namespace tagger {
namespace {

std::vector<std::string> letters_of(const data::TaggedWord& word) {
  std::vector<std::string> letters = data::characters(word.form);
  require(letters.size() <= max_word_characters,
          "{}: the word is longer than the limit of {} characters", word.place,
          max_word_characters);
  return letters;
}

nn::PackedSequence pack_field(const std::vector<Sample>& samples, Tensor Sample::* field) {
  std::vector<Tensor> sequences;
  for (const Sample& sample : samples) sequences.push_back(sample.*field);
  return nn::pack_sequence(sequences);
}

}  // namespace

Lexicon Lexicon::of(const std::vector<Sentence>& sentences) {
  Lexicon lexicon;
  std::unordered_map<std::string, int64_t> counts;
  for (const Sentence& sentence : sentences) {
    for (const data::TaggedWord& word : sentence) {
      const std::string folded = data::fold_case(word.form);
      if (++counts[folded] == 2) lexicon.words.add(folded);
      lexicon.letters.add_all(letters_of(word));
      lexicon.tags.add(word.tag);
    }
  }
  return lexicon;
}

Sample Lexicon::encode(const Sentence& sentence) const {
  std::vector<std::string> folded;
  std::vector<Tensor> spellings;
  for (const data::TaggedWord& word : sentence) {
    folded.push_back(data::fold_case(word.form));
    spellings.push_back(letters.encode(letters_of(word)));
  }
  return {words.encode(folded), spellings};
}

std::vector<Sample> encode_tagged(const std::vector<Sentence>& sentences, const Lexicon& lexicon,
                                  data::Vocabulary& tags) {
  std::vector<Sample> samples;
  for (const Sentence& sentence : sentences) {
    std::vector<int64_t> ids;
    for (const data::TaggedWord& word : sentence) ids.push_back(tags.add(word.tag));
    samples.emplace_back(lexicon.encode(sentence)).tags = tensor(ids);
  }
  return samples;
}

Batch batch_of(const std::vector<Sample>& samples) {
  Batch batch{pack_field(samples, &Sample::words), {}};
  std::vector<Tensor> group;
  size_t letters = 0;
  for (const Sample& sample : samples) {
    for (const Tensor& spelling : sample.spellings) {
      letters += spelling.numel();
      if (letters > max_word_characters) {
        batch.spellings.push_back(nn::pack_sequence(group));
        group.clear();
        letters = spelling.numel();
      }
      group.push_back(spelling);
    }
  }
  batch.spellings.push_back(nn::pack_sequence(group));
  return batch;
}

std::pair<Batch, nn::PackedSequence> collate(const std::vector<Sample>& samples) {
  return {batch_of(samples), pack_field(samples, &Sample::tags)};
}

}  // namespace tagger
