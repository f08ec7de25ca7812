#pragma once

#include <spool/data.hpp>

namespace lm {

using namespace spool;

/// The id of the line break, which the model reads before each line, and writes after it.
inline constexpr int64_t boundary = 0;
inline constexpr int64_t max_line_characters = 10'000;

/// A line's ids after a boundary, and the same ids before one.
using Sample = std::pair<Tensor, Tensor>;

/// What the model reads and writes: characters, or else byte-pair pieces.
struct Alphabet {
  int64_t size() const { return pieces ? pieces->size() : characters.size(); }
  std::string decode(const std::vector<int64_t>& ids) const;

  data::Vocabulary characters{};
  std::optional<data::Tokenizer> pieces{};
};

struct Corpus {
  Alphabet alphabet;
  std::vector<Sample> train;
  std::vector<Sample> held_out;
  std::string digest;
};

/// A line's characters in normal form C. `place` is what errors call it.
std::vector<std::string> characters_of(const std::string& line, const std::string& place);

/// Reads the lines that are not blank, without trailing spaces. It holds out that share of the
/// distinct ones, each with all its copies, so that no line is both trained and scored on. Unless
/// `pieces` is 0, it learns that many from the lines to train on.
Corpus read_corpus(const std::string& path, double held_out, int64_t pieces);

}  // namespace lm
