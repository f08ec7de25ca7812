#include "names/corpus.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <sample_names.hpp>
#include <sstream>

#include "common/digest.hpp"
#include "common/outputs.hpp"
#include "common/scores.hpp"

namespace names {

using namespace spool;
namespace fs = std::filesystem;

namespace {

class CorpusBuilder {
 public:
  explicit CorpusBuilder(const DataOptions& source) : check_(source.table.nouns(), source.labels) {}

  void add(const std::string& language, std::string name, const std::string& place) {
    check_.add_training(name, language, place);
    by_spelling_[language].insert(std::move(name));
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
    if (!any) examples::note(fmt::format("passing over {}, which has no names", source));
  }

  Corpus finish(const std::string& source) {
    check_.finish(source);
    Corpus corpus;
    for (auto& [language, names] : by_spelling_) corpus[check_.class_of(language)].merge(names);
    return corpus;
  }

  size_t spellings() const { return by_spelling_.size(); }

 private:
  examples::LabelCheck check_;
  Corpus by_spelling_;
};

std::string folded(const std::string& text) {
  return data::is_utf8(text) ? data::fold_case(text) : text;
}

fs::path without_gz(const fs::path& file) {
  return folded(file.extension().string()) == ".gz" ? file.stem() : file;
}

/// Whether it has one of these endings, before any .gz, and is neither hidden nor about the data.
bool holds_names(const fs::path& path, const std::set<std::string>& endings) {
  const fs::path file = without_gz(path);
  const std::string stem = file.stem().string();
  const bool hidden =
      stem.starts_with('.') || stem.starts_with("~$");  // the second is Word's lock file
  const std::set<std::string> about{"readme", "license", "licence", "copying", "notes", "makefile"};
  return !hidden && endings.contains(folded(file.extension().string())) &&
         !about.contains(folded(stem));
}

bool names_a_language(const fs::path& path) { return holds_names(path, {".txt"}); }

/// A class that was saved in another form would be dropped in silence.
void refuse_other_lists(const fs::path& folder) {
  using enum examples::Purpose;
  const std::set<std::string> endings{"",        ".csv",     ".tsv",  ".tab",  ".json", ".jsonl",
                                      ".ndjson", ".xml",     ".text", ".list", ".lst",  ".dat",
                                      ".rtf",    ".doc",     ".docx", ".odt",  ".xls",  ".xlsx",
                                      ".ods",    ".parquet", ".bz2",  ".xz",   ".zst"};
  std::set<std::string> strays;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const auto is_output = [&](examples::Purpose purpose) {
      return examples::may_replace(entry, purpose);
    };
    if (holds_names(entry, endings) &&
        std::ranges::none_of(std::array{Model, Checkpoint, Log, Report}, is_output))
      strays.insert(entry.path().filename().string());
  }
  require(strays.empty(),
          "{} also holds {:.300}, which would be left out. Save each language as LANGUAGE.txt, or "
          "move what is no language out of the folder",
          folder.string(), fmt::to_string(fmt::join(strays, ", ")));
}

void read_folder(const DataOptions& source, CorpusBuilder& corpus) {
  refuse_other_lists(source.path);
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
  Corpus corpus;
  examples::reading(source.path, [&] {
    CorpusBuilder builder(source);
    if (source.path.empty()) {
      for (const auto& [language, text] : sample_names) {
        std::istringstream input(text);
        builder.add_lines(language, input, language);
      }
    } else if (fs::is_directory(source.path)) {
      read_folder(source, builder);
      require(
          builder.spellings() >= 2,
          "{} must hold at least two languages, but has {}; a folder needs a LANGUAGE.txt for each",
          source.path, builder.spellings());
    } else {
      source.table.read(source.path, [&](const examples::LabelledRow& row) {
        builder.add(row.label, canonical(row.text, row.place), row.place);
      });
    }
    corpus = builder.finish(source.path);
  });
  return corpus;
}

Split split_corpus(const Corpus& corpus, double fraction, bool orders_numbers) {
  std::vector<std::string> languages;
  for (const auto& [language, names] : corpus) languages.push_back(language);
  if (orders_numbers) examples::order_numbers(languages);
  Split split;
  examples::Digest digest;
  std::vector<std::pair<std::string, int64_t>> held_out;
  for (const std::string& language : languages) {
    const std::set<std::string>& distinct = corpus.at(language);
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
