#include "common/tagged_files.hpp"

#include <algorithm>
#include <iostream>
#include <spool/autograd/error.hpp>
#include <spool/data/files.hpp>
#include <utility>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

void TaggedFiles::add_to(Command command) {
  command
      .choice("--format", format_, {"auto", "conllu", "columns"},
              "CoNLL-U, or columns with a line for each word")
      .number("--word-column", word_column_, 1, 1000,
              "Counted from 1. Default: the first, or the second after a running number")
      .number("--tag-column", tag_column_, 1, 1000, "Default: CoNLL-U's UPOS, or the last");
}

data::TaggedOptions TaggedFiles::options() const {
  using enum data::TaggedFormat;
  const auto given = [](int64_t column) {
    return column > 0 ? std::optional(column) : std::nullopt;
  };
  return {format_ == "auto"     ? Detect
          : format_ == "conllu" ? Conllu
                                : Columns,
          given(word_column_), given(tag_column_), "--word-column", "--tag-column"};
}

std::vector<Sentence> TaggedFiles::read(
    const std::string& path, const std::function<void(const data::TaggedWord&)>& see) const {
  std::ifstream input = data::open_file(path);
  data::TaggedReader reader(input, path, options());
  std::vector<Sentence> sentences;
  reading(path, [&] {
    std::vector<Sentence> read;  // gone before an error needs memory
    while (const auto sentence = reader.next()) {
      Sentence words = sentence->words();
      for (const data::TaggedWord& word : words) {
        require(!word.tag.empty() && word.tag != "_",
                "{}: the word has no {}; if the tags are in another column, give --tag-column",
                word.place,
                reader.format() == data::TaggedFormat::Conllu && tag_column_ == 0 ? "UPOS tag"
                                                                                  : "tag after it");
        see(word);
      }
      if (!words.empty()) read.push_back(std::move(words));
    }
    sentences = std::move(read);
  });
  if (reader.wordless_lines() > 0)
    note(fmt::format("{}: skipped {} lines that have a tag but no word", path,
                     reader.wordless_lines()));
  require(!sentences.empty(), "{} has no sentences", path);
  return sentences;
}

TaggedFiles::Sets TaggedFiles::read(const std::string& train, const std::string& test,
                                    const LabelOptions& labels) const {
  LabelCheck check({"word", "tag", "--word-column", "--tag-column"}, labels);
  Sets sets;
  sets.train = read(train, [&](const data::TaggedWord& word) {
    check.add_training(word.form, word.tag, word.place);
  });
  if (!test.empty())
    sets.test =
        read(test, [&](const data::TaggedWord& word) { check.add_test(word.tag, word.place); });
  check.finish(train, test);
  for (std::vector<Sentence>* set : {&sets.train, &sets.test}) {
    for (Sentence& sentence : *set) {
      for (data::TaggedWord& word : sentence) word.tag = check.class_of(word.tag);
    }
  }
  return sets;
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
  // Running text would pass for columns, and lose the last word of each line. A file with other
  // kinds of tags would lose those.
  bool in_doubt = format_ == "auto" && tag_column_ == 0;
  const bool is_conllu = reader.format() == data::TaggedFormat::Conllu;
  while (const auto sentence = reader.next()) {
    const Sentence words = sentence->words();
    if (!words.empty() && std::exchange(in_doubt, false)) {
      require(std::ranges::any_of(words, is_replaceable),
              "{}: \"{}\" is not one of the model's tags; {}", words[0].place, words[0].tag,
              is_conllu ? "choose another column with --tag-column, or use --format conllu to "
                          "replace the UPOS anyway"
                        : "put each word on a line of its own, choose another column with "
                          "--tag-column, or use --format columns to replace this one anyway");
    }
    std::vector<std::string> tags = words.empty() ? std::vector<std::string>() : tags_of(words);
    for (std::string& tag : tags) tag = data::printable(tag);
    fmt::print("{}", sentence->with_tags(tags));
    flush_output();  // another program may wait for this before it sends the next
  }
}

}  // namespace examples
