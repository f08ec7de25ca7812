#include "names/corpus.hpp"

#include <sample_names.hpp>
#include <sstream>

namespace names {

using namespace spool;
namespace fs = std::filesystem;

namespace {

std::set<std::string> read_names(std::istream& input, const std::string& source) {
  data::LineReader reader(input, source);
  std::set<std::string> names;
  while (const auto line = reader.next()) names.insert(canonical(*line, reader.place()));
  names.erase("");
  return names;
}

}  // namespace

std::string canonical(const std::string& name, const std::string& place) {
  require(data::is_utf8(name), "{}: this is not UTF-8 text", place);
  std::string folded = data::collapse_spaces(data::fold_case(name));
  require(folded.size() <= max_name_characters ||
              data::characters(folded).size() <= max_name_characters,
          "{}: the name is longer than the limit of {} characters", place, max_name_characters);
  return folded;
}

Corpus read_corpus(const std::string& path) {
  require(fs::exists(path), "there is no folder {}", path);
  require(fs::is_directory(path), "{} is not a folder", path);
  Corpus corpus;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const fs::path& file = entry.path();
    const std::string stem = file.stem().string();
    const std::string extension = file.extension().string();
    if (stem.starts_with('.') || entry.is_directory() || !data::is_utf8(extension) ||
        data::fold_case(extension) != ".txt")
      continue;
    require(data::is_utf8(stem), "{}: the file's name is not UTF-8", file.string());
    std::ifstream input = data::open_file(file);
    std::set<std::string> names = read_names(input, file.string());
    require(!names.empty(), "{} has no names; add some, or remove the file", file.string());
    corpus[data::normalize(stem)].merge(names);
  }
  require(corpus.size() >= 2, "{} must hold at least two LANGUAGE.txt files, but has {}", path,
          corpus.size());
  return corpus;
}

Corpus sample_corpus() {
  Corpus corpus;
  for (const auto& [language, text] : sample_names) {
    std::istringstream input(text);
    corpus[language] = read_names(input, language);
  }
  return corpus;
}

Split split_corpus(const Corpus& corpus) {
  Split split;
  std::vector<std::pair<std::string, int64_t>> held_out;
  for (const auto& [language, distinct] : corpus) {
    const int64_t label = split.languages.add(language);
    const std::vector<std::string> names(distinct.begin(), distinct.end());
    const size_t tenth = std::min((names.size() + 9) / 10, names.size() - 1);
    const auto [train, test] = data::random_split(names, {names.size() - tenth, tenth});
    for (size_t i = 0; i < train.size(); ++i) {
      const std::vector<std::string> letters = data::characters(train[i]);
      split.alphabet.add_all(letters);
      split.train.emplace_back(split.alphabet.encode(letters), label);
    }
    for (size_t i = 0; i < test.size(); ++i) held_out.emplace_back(test[i], label);
  }
  for (const auto& [name, label] : held_out)
    split.held_out.emplace_back(split.alphabet.encode(data::characters(name)), label);
  return split;
}

}  // namespace names
