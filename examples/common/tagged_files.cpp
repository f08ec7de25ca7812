#include "common/tagged_files.hpp"

#include <algorithm>
#include <iostream>
#include <set>
#include <spool/autograd/error.hpp>
#include <spool/data/files.hpp>
#include <utility>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

void TaggedFiles::add_to(Command command) {
  command.choice("--format", format_, {"auto", "conllu", "columns"},
                 "CoNLL-U, or columns with the word first and the tag last");
}

data::TaggedOptions TaggedFiles::options() const {
  if (format_ == "auto") return {};
  return {format_ == "conllu" ? data::TaggedFormat::Conllu : data::TaggedFormat::Columns};
}

std::vector<Sentence> TaggedFiles::read(const std::string& path) const {
  std::ifstream input = data::open_file(path);
  data::TaggedReader reader(input, path, options());
  std::vector<Sentence> sentences;
  std::set<std::string> tags;
  while (const auto sentence = reader.next()) {
    Sentence words = sentence->words();
    for (const data::TaggedWord& word : words) {
      require(!word.tag.empty() && word.tag != "_", "{}: the word has no {}", word.place,
              reader.format() == data::TaggedFormat::Conllu ? "UPOS tag" : "tag after it");
      tags.insert(word.tag);
      require(tags.size() <= max_tags, "{}: there are more tags than the limit of {}", word.place,
              max_tags);
    }
    if (!words.empty()) sentences.push_back(std::move(words));
  }
  require(!sentences.empty(), "{} has no sentences", path);
  return sentences;
}

void TaggedFiles::retag(const std::string& path, const TagFunction& tags_of,
                        const std::vector<std::string>& known_tags) const {
  const bool piped = path.empty() || path == "-";
  require_not_standard_output(piped ? "/dev/stdin" : path);
  std::ifstream file = piped ? std::ifstream() : data::open_file(path);
  data::TaggedReader reader(piped ? std::cin : file, piped ? "standard input" : path, options());
  const auto is_replaceable = [&](const data::TaggedWord& word) {
    return word.tag.empty() || word.tag == "_" || std::ranges::count(known_tags, word.tag) > 0;
  };
  // Running text would pass for columns, and lose the last word of each line.
  bool in_doubt =
      !known_tags.empty() && format_ == "auto" && reader.format() == data::TaggedFormat::Columns;
  while (const auto sentence = reader.next()) {
    const Sentence words = sentence->words();
    if (!words.empty() && std::exchange(in_doubt, false)) {
      require(
          std::ranges::any_of(words, is_replaceable),
          "{}: \"{}\" is not one of the model's tags; put each word on a line of its own, or use "
          "--format columns to replace the last column anyway",
          words[0].place, words[0].tag);
    }
    fmt::print("{}",
               sentence->with_tags(words.empty() ? std::vector<std::string>() : tags_of(words)));
    flush_output();  // another program may wait for this before it sends the next
  }
}

}  // namespace examples
