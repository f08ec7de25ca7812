#pragma once

#include <spool/data/tagged.hpp>

#include "common/labels.hpp"

namespace examples {

using Sentence = std::vector<spool::data::TaggedWord>;
/// Gives a tag for each word of a sentence that is not empty.
using TagFunction = std::function<std::vector<std::string>(const Sentence&)>;

/// How a program reads and writes CoNLL-U and column files.
class TaggedFiles {
 public:
  void add_to(Command command);

  struct Sets {
    std::vector<Sentence> train;
    std::vector<Sentence> test;
  };
  /// Every word must have a tag, and the tags must pass the LabelCheck. `test` may be empty.
  Sets read(const std::string& train, const std::string& test, const LabelOptions& labels) const;

  /// Prints a file with new tags. An empty path, or "-", is standard input. Unless the options said
  /// where the tags go, it refuses a file whose first sentence has none of `known_tags` there.
  void retag(const std::string& path, const TagFunction& tags_of,
             const std::vector<std::string>& known_tags) const;

 private:
  spool::data::TaggedOptions options() const;
  std::vector<Sentence> read(const std::string& path,
                             const std::function<void(const spool::data::TaggedWord&)>& see) const;

  /// 0 if not given.
  int64_t word_column_ = 0;
  int64_t tag_column_ = 0;
  std::string format_ = "auto";
};

}  // namespace examples
