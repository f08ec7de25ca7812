#include "spool/data/text_metrics.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "spool/autograd/error.hpp"
#include "spool/data/text.hpp"

namespace spool::data {
namespace {

using Tokens = std::vector<std::string>;

double share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

bool is_span_tag(const std::string& tag) {
  return tag == "O" || (tag.find_first_of("BIESMLU") == 0 && (tag.size() == 1 || tag[1] == '-'));
}

/// Each span's type, by its first and last places.
std::map<std::pair<size_t, size_t>, std::string> spans_of(const Tokens& tags) {
  for (const std::string& tag : tags) {
    require(is_span_tag(tag),
            "SpanScores: expected O, or a tag that starts with B-, I-, M-, E-, L-, S- or U-; got "
            "\"{}\"",
            tag);
  }
  const auto type = [&](size_t i) { return tags[i].size() > 2 ? tags[i].substr(2) : ""; };
  const auto continues = [&](size_t i) {
    return i < tags.size() && tags[i - 1].find_first_of("BIM") == 0 &&
           tags[i].find_first_of("IMEL") == 0 && type(i) == type(i - 1);
  };
  std::map<std::pair<size_t, size_t>, std::string> spans;
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] == "O") continue;
    const size_t first = i;
    while (continues(i + 1)) ++i;
    spans[{first, i}] = type(i);
  }
  return spans;
}

/// As in jiwer, a space or any run of white space parts words, but a lone tab or no-break space
/// does not.
Tokens words_of(const Tokens& letters) {
  const auto is_white = [&](size_t i) { return i < letters.size() && trim(letters[i]).empty(); };
  Tokens words;
  bool parted = true;
  for (size_t i = 0; i < letters.size(); ++i) {
    if (is_white(i) && (letters[i] == " " || parted || is_white(i + 1))) {
      parted = true;
      continue;
    }
    if (std::exchange(parted, false)) words.emplace_back();
    words.back() += letters[i];
  }
  return words;
}

/// Levenshtein's, a row at a time.
int64_t edit_distance(const Tokens& from, const Tokens& to) {
  std::vector<int64_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::string& token : from) {
    int64_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const int64_t best = std::min({diagonal + (token != to[j]), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

double SpanCounts::precision() const { return share(hits, predicted); }
double SpanCounts::recall() const { return share(hits, support); }
double SpanCounts::f1() const { return share(2 * hits, predicted + support); }

bool are_span_tags(const Tokens& tags) {
  // L and U alone more likely stand for lower and upper case.
  const auto marks_spans = [](const std::string& tag) {
    return tag.size() > 1 || tag.find_first_of("BIES") == 0;
  };
  return std::ranges::all_of(tags, is_span_tag) && std::ranges::any_of(tags, marks_spans);
}

void SpanScores::update(const Tokens& predictions, const Tokens& target) {
  require(predictions.size() == target.size(), "SpanScores: got {} predictions for {} tags",
          predictions.size(), target.size());
  const auto truth = spans_of(target);
  for (const auto& [ends, type] : spans_of(predictions)) {
    ++types_[type].predicted;
    if (truth.contains(ends) && truth.at(ends) == type) ++types_[type].hits;
  }
  for (const auto& [ends, type] : truth) ++types_[type].support;
}

SpanCounts SpanScores::total() const {
  SpanCounts sum;
  for (const auto& [type, counts] : types_)
    sum = {sum.hits + counts.hits, sum.predicted + counts.predicted, sum.support + counts.support};
  return sum;
}

void ErrorRates::update(std::string_view prediction, std::string_view target) {
  const Tokens predicted = characters(trim(prediction));
  const Tokens truth = characters(trim(target));
  characters_.add(predicted, truth);
  words_.add(words_of(predicted), words_of(truth));
}

void ErrorRates::Tally::add(const Tokens& prediction, const Tokens& target) {
  edits += edit_distance(prediction, target);
  length += std::ssize(target);
}

double ErrorRates::Tally::rate() const { return share(edits, length); }

}  // namespace spool::data
