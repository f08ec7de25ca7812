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

Corpus read_corpus(const std::string& path, double held_out) {
  Corpus corpus;
  corpus.alphabet.add("\n");
  examples::Digest digest;
  std::map<std::string, std::vector<Sample>> copies;
  std::ifstream input = data::open_file(path);
  data::LineReader reader(input, path);
  while (const auto line = reader.next()) {
    const std::string visible = data::trim(*line);
    if (visible.empty()) continue;
    const std::string text = line->substr(0, line->find(visible)) + visible;
    const std::vector<std::string> characters = characters_of(text, reader.place());
    corpus.alphabet.add_all(characters);
    const Tensor ids = pad(corpus.alphabet.encode(characters), {1, 1}, {boundary});
    const std::string normal = data::normalize(text);
    copies[normal].emplace_back(slice(ids, 0, 0, -1), slice(ids, 0, 1));
    digest.add(normal);
  }
  require(!copies.empty(), "{} has no text to learn from", path);
  corpus.digest = digest.text();

  const int64_t held = examples::held_out_count(held_out, std::ssize(copies));
  const auto ranks = randperm(std::ssize(copies)).to_vector<int64_t>();
  auto rank = ranks.begin();
  for (const auto& [line, samples] : copies) {
    std::vector<Sample>& side = *rank++ < held ? corpus.held_out : corpus.train;
    side.insert(side.end(), samples.begin(), samples.end());
  }
  return corpus;
}

}  // namespace lm
