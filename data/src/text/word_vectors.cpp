#include "spool/data/word_vectors.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "spool/autograd/creation.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "spool/data/files.hpp"
#include "spool/data/text.hpp"
#include "spool/nn/layers.hpp"

namespace spool::data {
namespace {

template <class T>
std::optional<T> field_as(std::string_view field) {
  T value{};
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size()) return std::nullopt;
  return value;
}

/// Lines of a word and `width` numbers, below an optional line of their count and width.
class VectorLines {
 public:
  VectorLines(std::istream& input, const std::string& name, int64_t width)
      : lines_(input, name, {.utf8_only = false}), name_(name), width_(width) {}

  /// The next word, which lasts until the next call.
  std::optional<std::string_view> next() {
    while (std::optional<std::string> line = lines_.next()) {
      line_ = std::move(*line);
      split_line();
      if (fields_.empty() || (seen_ == 0 && !promised_ && take_header())) continue;
      const std::string_view found = word();
      ++seen_;
      return found;
    }
    require(seen_ > 0, "{} holds no vectors", name_);
    require(promised_.value_or(seen_) == seen_,
            "{} has {} vectors, but its first line says {}; if you changed it on purpose, remove "
            "that line",
            name_, seen_, promised_.value_or(0));
    return std::nullopt;
  }

  /// The last word's, as Float64 `[width]`.
  Tensor vector() const {
    std::vector<double> values;
    for (const std::string_view field : std::span(fields_).last(width_)) {
      const std::optional<double> value = field_as<double>(field);
      if (!value || !(std::abs(*value) <= std::numeric_limits<float>::max()))
        fail("{}: {:?} is not a finite number such as -0.25", lines_.place(), field);
      values.push_back(*value);
    }
    return tensor(values);
  }

 private:
  void split_line() {
    const auto is_gap = [](char c) { return c == ' ' || c == '\t'; };
    fields_.clear();
    for (auto at = line_.begin();
         (at = std::find_if_not(at, line_.end(), is_gap)) != line_.end();) {
      const auto end = std::find_if(at, line_.end(), is_gap);
      fields_.emplace_back(at, end);
      at = end;
    }
  }

  bool take_header() {
    if (fields_.size() != 2) return false;
    const auto count = field_as<int64_t>(fields_[0]);
    const auto width = field_as<int64_t>(fields_[1]);
    if (!count || !width) return false;
    if (*width != width_) refuse_width(*width);
    promised_ = count;
    return true;
  }

  /// Published files have words with spaces, such as ". . .", and words that are only a space.
  std::string_view word() const {
    const int64_t parts = std::ssize(fields_) - width_;
    if (parts == 0 && seen_ > 0 && line_.starts_with(' ')) return " ";
    if (parts < 1 || (parts > 1 && (seen_ == 0 || field_as<double>(fields_[parts - 1]))))
      refuse_width(std::ssize(fields_) - 1);
    return {fields_[0].begin(), fields_[parts - 1].end()};
  }

  [[noreturn]] void refuse_width(int64_t width) const {
    fail(
        "{}: expected a word and {} numbers (the embedding's width) with spaces between, but "
        "found a width of {}",
        lines_.place(), width_, width);
  }

  LineReader lines_;
  std::string name_;
  int64_t width_;
  int64_t seen_ = 0;
  std::optional<int64_t> promised_;
  std::string line_;
  std::vector<std::string_view> fields_;
};

}  // namespace

int64_t load_word_vectors(std::istream& input, const std::string& name,
                          const Vocabulary& vocabulary, nn::Embedding& embedding,
                          const WordVectorsOptions& options) {
  require(embedding.weight.size(0) >= vocabulary.size(),
          "load_word_vectors: the vocabulary has {} tokens, but the embedding has only {} rows",
          vocabulary.size(), embedding.weight.size(0));
  const NoGrad no_grad;
  const Tensor rows = embedding.weight.clone();
  std::unordered_multimap<std::string, int64_t> ids;
  for (int64_t id = 0; id < vocabulary.size(); ++id)
    ids.emplace(normalize(vocabulary.token(id)), id);

  // The closest spelling wins, and of equals the first.
  enum Match : uint8_t { None, Folded, Normalized, Exact };
  std::vector<Match> matches(vocabulary.size(), None);
  VectorLines lines(input, name, rows.size(1));
  const auto offer = [&](const std::string& spelling, std::string_view word, Match match) {
    for (auto [entry, end] = ids.equal_range(spelling); entry != end; ++entry) {
      const int64_t id = entry->second;
      const Match own = vocabulary.token(id) == word ? Exact : match;
      if (own <= matches[id]) continue;
      rows[id].copy_(lines.vector());
      matches[id] = own;
    }
  };
  while (const auto word = lines.next()) {
    if (!is_utf8(*word)) continue;  // word2vec cuts long words in the middle of a character
    offer(normalize(*word), *word, Normalized);
    if (options.fold_case) offer(fold_case(*word), *word, Folded);
  }
  embedding.weight.copy_(rows);
  return vocabulary.size() - std::ranges::count(matches, None);
}

int64_t load_word_vectors(const std::filesystem::path& path, const Vocabulary& vocabulary,
                          nn::Embedding& embedding, const WordVectorsOptions& options) {
  const std::string name = path.string();
  std::ifstream input = open_file(path);
  require(!name.ends_with(".bin") && !name.ends_with(".bin.gz"),
          "cannot read {}: a .bin holds binary vectors; use the text form, a .vec or .txt", name);
  return load_word_vectors(input, name, vocabulary, embedding, options);
}

}  // namespace spool::data
