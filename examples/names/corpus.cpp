#include "names/corpus.hpp"

#include <algorithm>
#include <sample_names.hpp>
#include <sstream>

#include "common/digest.hpp"
#include "common/scores.hpp"

namespace names {

using namespace spool;
namespace fs = std::filesystem;

namespace {

/// Languages that differ only in case or spacing are one, under their commonest spelling.
class CorpusBuilder {
 public:
  void add(const std::string& language, std::string name, const std::string& place) {
    const std::string spelling = data::normalize(data::collapse_spaces(language));
    Class& found = classes_[data::fold_case(spelling)];
    require(classes_.size() <= max_languages, "{}: there are more languages than the limit of {}",
            place, max_languages);
    ++found.spellings[spelling];
    found.names.insert(std::move(name));
  }

  void add_lines(const std::string& language, std::istream& input, const std::string& source) {
    data::LineReader reader(input, source);
    bool any = false;
    while (const auto line = reader.next()) {
      std::string name = canonical(*line, reader.place());
      if (name.empty()) continue;
      add(language, std::move(name), reader.place());
      any = true;
    }
    if (!any) fmt::print(stderr, "passing over {}, which has no names\n", source);
  }

  Corpus finish() {
    Corpus corpus;
    for (auto& [key, found] : classes_) {
      const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
      corpus[std::max_element(found.spellings.begin(), found.spellings.end(), rarer)->first] =
          std::move(found.names);
    }
    return corpus;
  }

 private:
  struct Class {
    std::map<std::string, int64_t> spellings;
    std::set<std::string> names;
  };
  std::map<std::string, Class> classes_;
};

std::string folded(const std::string& text) {
  return data::is_utf8(text) ? data::fold_case(text) : text;
}

fs::path without_gz(const fs::path& file) {
  return folded(file.extension().string()) == ".gz" ? file.stem() : file;
}

bool names_a_language(const fs::path& path) {
  const fs::path file = without_gz(path);
  const std::string stem = file.stem().string();
  const bool hidden =
      stem.starts_with('.') || stem.starts_with("~$");  // the second is Word's lock file
  return !hidden && folded(file.extension().string()) == ".txt" &&
         !std::set<std::string>{"readme", "license", "licence", "notes"}.contains(folded(stem));
}

void read_folder(const DataOptions& source, CorpusBuilder& corpus) {
  for (const std::string& file : source.files()) {
    const std::string stem = without_gz(file).stem().string();
    require(data::is_utf8(stem), "{}: the file's name is not UTF-8", file);
    std::ifstream input = data::open_file(file);
    corpus.add_lines(stem, input, file);
  }
}

}  // namespace

std::vector<std::string> DataOptions::files() const {
  if (!fs::is_directory(path)) return {path};
  std::vector<std::string> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    if (names_a_language(entry.path()) && !entry.is_directory())
      found.push_back(entry.path().string());
  }
  return found;
}

bool DataOptions::would_read(const fs::path& file) const {
  std::error_code error;
  return names_a_language(file) && fs::equivalent(fs::absolute(file).parent_path(), path, error);
}

std::string canonical(const std::string& name, const std::string& place) {
  require(data::is_utf8(name), "{}: this is not UTF-8 text", place);
  std::string folded = data::collapse_spaces(data::fold_case(name));
  require(folded.size() <= max_name_characters ||
              data::characters(folded).size() <= max_name_characters,
          "{}: the name is longer than the limit of {} characters", place, max_name_characters);
  return folded;
}

Corpus read_corpus(const DataOptions& source) {
  CorpusBuilder builder;
  if (source.path.empty()) {
    for (const auto& [language, text] : sample_names) {
      std::istringstream input(text);
      builder.add_lines(language, input, language);
    }
  } else if (fs::is_directory(source.path)) {
    read_folder(source, builder);
  } else {
    source.table.read(source.path, [&](const examples::LabelledRow& row) {
      builder.add(row.label, canonical(row.text, row.place), row.place);
    });
  }
  Corpus corpus = builder.finish();
  require(corpus.size() >= 2,
          "{} must hold at least two languages, but has {}; a folder needs a LANGUAGE.txt for each",
          source.path, corpus.size());
  return corpus;
}

Split split_corpus(const Corpus& corpus, double fraction) {
  Split split;
  examples::Digest digest;
  std::vector<std::pair<std::string, int64_t>> held_out;
  for (const auto& [language, distinct] : corpus) {
    const int64_t label = split.languages.add(language);
    const std::vector<std::string> names(distinct.begin(), distinct.end());
    digest.add("\n" + language);
    for (const std::string& name : names) digest.add(name);
    const auto held = static_cast<size_t>(examples::held_out_count(fraction, std::ssize(names)));
    const auto [train, test] = data::random_split(names, {names.size() - held, held});
    split.counts.push_back(std::ssize(train));
    for (size_t i = 0; i < train.size(); ++i) {
      const std::vector<std::string> letters = data::characters(train[i]);
      split.alphabet.add_all(letters);
      split.train.emplace_back(split.alphabet.encode(letters), label);
    }
    for (size_t i = 0; i < test.size(); ++i) held_out.emplace_back(test[i], label);
  }
  for (const auto& [name, label] : held_out)
    split.held_out.emplace_back(split.alphabet.encode(data::characters(name)), label);
  split.digest = digest.text();
  return split;
}

}  // namespace names
