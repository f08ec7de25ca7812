#include "lm/corpus.hpp"

#include <map>

#include "common/digest.hpp"
#include "common/scores.hpp"

namespace lm {

std::vector<std::string> characters_of(const std::string& line, const std::string& place) {
  require(data::is_utf8(line), "{}: this is not UTF-8 text", place);
  std::vector<std::string> characters = data::characters(data::normalize(line));
  require(std::ssize(characters) <= max_line_characters,
          "{}: the line is longer than the limit of {} characters", place, max_line_characters);
  return characters;
}

std::string Alphabet::decode(const std::vector<int64_t>& ids) const {
  if (pieces) return pieces->decode(ids);
  std::string text;
  for (const int64_t id : ids) text += characters.token(id);
  return text;
}

Corpus read_corpus(const std::string& path, double held_out, int64_t pieces) {
  Corpus corpus;
  Alphabet& alphabet = corpus.alphabet;
  alphabet.characters.add("\n");
  examples::Digest digest;
  std::map<std::string, int64_t> copies;
  std::ifstream input = data::open_file(path);
  data::LineReader reader(input, path);
  while (const auto line = reader.next()) {
    const std::string visible = data::trim(*line);
    if (visible.empty()) continue;
    const std::string text = data::normalize(line->substr(0, line->find(visible)) + visible);
    alphabet.characters.add_all(characters_of(text, reader.place()));
    ++copies[text];
    digest.add(text);
  }
  require(!copies.empty(), "{} has no text to learn from", path);
  corpus.digest = digest.text();

  const int64_t held = examples::held_out_count(held_out, std::ssize(copies));
  const auto ranks = randperm(std::ssize(copies)).to_vector<int64_t>();
  if (pieces > 0) {
    std::vector<std::string> lines;
    for (auto rank = ranks.begin(); const auto& [line, count] : copies)
      lines.insert(lines.end(), *rank++ < held ? 0 : count, line);
    alphabet.pieces =
        data::Tokenizer::train(lines, {.vocab_size = pieces, .special_tokens = {"\n"}});
  }
  for (auto rank = ranks.begin(); const auto& [line, count] : copies) {
    const Tensor ids = pad(alphabet.pieces ? tensor(alphabet.pieces->encode(line).ids)
                                           : alphabet.characters.encode(data::characters(line)),
                           {1, 1}, {boundary});
    std::vector<Sample>& side = *rank++ < held ? corpus.held_out : corpus.train;
    side.insert(side.end(), count, {slice(ids, 0, 0, -1), slice(ids, 0, 1)});
  }
  return corpus;
}

}  // namespace lm
