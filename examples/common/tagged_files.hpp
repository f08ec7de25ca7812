#pragma once

#include <spool/data/tagged.hpp>

#include "common/command_line.hpp"

namespace examples {

inline constexpr size_t max_tags = 1000;

using Sentence = std::vector<spool::data::TaggedWord>;
/// Gives a tag for each word of a sentence that is not empty.
using TagFunction = std::function<std::vector<std::string>(const Sentence&)>;

/// How a program reads and writes CoNLL-U and column files.
class TaggedFiles {
 public:
  void add_to(Command command);

  /// Every word must have a tag.
  std::vector<Sentence> read(const std::string& path) const;
  /// Prints a file with new tags. An empty path, or "-", is standard input.
  /// With `known_tags`, a file only guessed to be columns is refused if it seems to hold none.
  void retag(const std::string& path, const TagFunction& tags_of,
             const std::vector<std::string>& known_tags = {}) const;

 private:
  spool::data::TaggedOptions options() const;

  std::string format_ = "auto";
};

}  // namespace examples
