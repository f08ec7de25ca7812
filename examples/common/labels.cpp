#include "common/labels.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <spool/autograd/error.hpp>
#include <spool/data/text.hpp>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

namespace {

constexpr const char* go_on = "To train on them as they are, add --trust-labels";

std::string spelling_of(const std::string& label) {
  return data::normalize(data::collapse_spaces(label));
}

std::optional<double> value_of(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

bool is_letter_or_digit(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || (c & 0x80) != 0;
}

/// Equal for labels that differ only in case, in what joins their words, in a full stop or quotes
/// around them, or in how a number is written.
std::string likeness_of(const std::string& label) {
  std::string key = data::collapse_spaces(data::fold_case(label));
  if (!std::ranges::any_of(key, is_letter_or_digit)) return key;
  std::vector<std::string> letters = data::characters(key);
  const auto among = [](std::string_view marks) {
    return [marks](const std::string& letter) { return marks.find(letter) != marks.npos; };
  };
  const auto last =
      std::find_if_not(letters.rbegin(), letters.rend(), among(".,;:!? \"'”’»。，！？")).base();
  const auto first = std::find_if_not(letters.begin(), last, among("\"'“‘«"));
  if (first == last) return key;
  key = fmt::to_string(fmt::join(first, last, ""));
  if (const auto value = value_of(key); value && key.size() < 16)
    return fmt::format("{}", *value + 0.0);
  for (size_t i = 1; i + 1 < key.size(); ++i) {
    if ((key[i] == '_' || key[i] == '-') && is_letter_or_digit(key[i - 1]) &&
        is_letter_or_digit(key[i + 1]))
      key[i] = ' ';
  }
  return key;
}

/// `038` and `1.10` may be a code and a version, and so not slips for `38` and `1.1`.
bool may_be_code(const std::string& label) {
  const auto value = value_of(label);
  return value && (*value != std::floor(*value) || (*value != 0 && label.starts_with('0')));
}

/// The first few, in quotes.
std::string some_of(std::vector<std::string> labels) {
  constexpr size_t most = 5;
  const char* rest = labels.size() > most ? " and others" : "";
  labels.resize(std::min(labels.size(), most));
  return fmt::format("\"{:.40}\"{}", fmt::join(labels, "\", \""), rest);
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace

void LabelOptions::add_to(Command command) {
  command.flag("--trust-labels", trust, "Train on the labels as they are, however odd they look")
      .flag("--merge-labels", merge,
            "Make one class of labels that differ only in case or punctuation");
}

void LabelCheck::add_training(const std::string& text, const std::string& label,
                              const std::string& place) {
  ++samples_;
  ++training_[spelling_of(label)];
  if (texts_.size() <= max_labels) texts_.insert(std::hash<std::string>()(text));
  all_texts_are_numbers_ = all_texts_are_numbers_ && value_of(text);
  if (training_.size() <= max_labels) return;
  fail(
      "{}: there are more {}s than the limit of {}. If that is the wrong column, choose another "
      "with {}",
      place, nouns_.label, max_labels, nouns_.label_option);
}

void LabelCheck::add_test(const std::string& label, const std::string& place) {
  ++test_[spelling_of(label)];
  require(test_.size() <= max_labels, "{}: there are more {}s than the limit of {}", place,
          nouns_.label, max_labels);
}

void LabelCheck::finish(const std::string& training, const std::string& test) {
  if (!options_.trust) {
    refuse_swapped_columns(training);
    refuse_lists_and_scores(training);
  }
  if (!options_.trust || options_.merge) join_spellings(training);
  std::set<std::string> classes;
  for (const auto& [label, count] : training_) classes.insert(class_of(label));
  require(!classes.empty(), "{} has no rows", training);
  require(classes.size() >= 2,
          "{} must hold at least two {}s, but has only {}. If that is the wrong column, choose "
          "another with {}",
          training, nouns_.label, some_of({classes.begin(), classes.end()}), nouns_.label_option);
  if (!options_.trust) refuse_unseen(test);
}

std::string LabelCheck::class_of(const std::string& label) const {
  const std::string spelling = spelling_of(label);
  const auto found = joined_.find(spelling);
  return found != joined_.end() ? found->second : spelling;
}

void LabelCheck::refuse_swapped_columns(const std::string& file) const {
  const std::string advice = fmt::format("Choose the columns with {} and {}. {}",
                                         nouns_.text_option, nouns_.label_option, go_on);
  require(training_.size() <= texts_.size() || training_.size() < 4,
          "{} has {} different {}s, such as {}, but only {} different {}s, so its columns look "
          "swapped. {}",
          file, training_.size(), nouns_.label, some_of(keys_of(training_)), texts_.size(),
          nouns_.text, advice);
  require(!all_texts_are_numbers_ || samples_ < 4,
          "{}: every {} is a number, as in a column of ids. {}", file, nouns_.text, advice);
}

void LabelCheck::refuse_lists_and_scores(const std::string& file) const {
  std::vector<std::string> lists;
  size_t numbers = 0;
  bool has_fractions = false;
  for (const auto& [label, count] : training_) {
    if (const auto value = value_of(label)) {
      ++numbers;
      has_fractions = has_fractions || *value != std::floor(*value);
    }
    // A list's parts are numbers, or are labels themselves. In `joy,fear`, one such is enough.
    const bool bracketed = label.size() > 2 && label.starts_with('[') && label.ends_with(']');
    const std::string inside = bracketed ? label.substr(1, label.size() - 2) : label;
    const bool is_numbers = label.find_first_not_of("0123456789 ") == std::string::npos;
    const bool is_tight =
        label.find(',') != std::string::npos && label.find(' ') == std::string::npos;
    size_t parts = 0;
    size_t known = 0;
    for (size_t start = 0; start <= inside.size(); ++parts) {
      const size_t end =
          std::min(inside.find_first_of(is_numbers ? " " : ",;|", start), inside.size());
      const std::string part = data::trim(inside.substr(start, end - start));
      if (bracketed || value_of(part) ||
          (part.find('=') == std::string::npos && training_.contains(part)))
        ++known;
      start = end + 1;
    }
    if (parts > 1 && (known == parts || (is_tight && known > 0))) lists.push_back(label);
  }
  require(lists.empty(),
          "{} has {}s that look like lists, such as {}, but each {} gets one class. {}", file,
          nouns_.label, some_of(lists), nouns_.text, go_on);

  const auto distinct = std::ssize(training_);
  const bool scores = numbers == training_.size() && has_fractions &&
                      (distinct > 20 || (distinct > 5 && 2 * distinct > samples_));
  require(!scores && (samples_ < 20 || 10 * distinct < 9 * samples_),
          "{} has {} different {}s among {}, such as {}, so they look like scores or ids, and not "
          "classes. Choose another column with {}. {}",
          file, distinct, nouns_.label, samples_, some_of(keys_of(training_)), nouns_.label_option,
          go_on);
}

/// A rare spelling beside a common one is a slip. Two common ones could be two classes.
void LabelCheck::join_spellings(const std::string& file) {
  constexpr int64_t most_slips = 5;
  std::map<std::string, Counts> groups;
  for (const auto& [label, count] : training_) groups[likeness_of(label)][label] = count;
  for (const auto& [likeness, spellings] : groups) {
    const auto& [usual, usual_count] =
        *std::ranges::max_element(spellings, {}, &Counts::value_type::second);
    for (const auto& [label, count] : spellings) {
      if (label == usual) continue;
      const bool is_slip = count <= most_slips && 2 * count <= usual_count && !may_be_code(label) &&
                           !may_be_code(usual);
      require(options_.merge || is_slip,
              "{} has the {}s {}, which are nearly the same. To make them one class, add "
              "--merge-labels. {}",
              file, nouns_.label, some_of(keys_of(spellings)), go_on);
      note(fmt::format("{}: the {} \"{}\" counts as \"{}\"", file, nouns_.label, label, usual));
      joined_[label] = usual;
    }
  }
  for (const auto& [label, count] : test_) {
    const auto group = groups.find(likeness_of(label));
    if (group == groups.end() || training_.contains(label)) continue;
    const std::string usual = class_of(group->second.begin()->first);
    const auto same = test_.find(usual);
    const bool is_slip = count <= most_slips && same != test_.end() && 2 * count <= same->second;
    if (options_.merge || is_slip) joined_[label] = usual;
  }
}

/// The commonest class is left out of the shares, since most words of a tagged text are `O`.
void LabelCheck::refuse_unseen(const std::string& file) const {
  std::set<std::string> likenesses;
  for (const auto& [label, count] : training_) likenesses.insert(likeness_of(label));
  const std::string commonest =
      std::ranges::max_element(training_, {}, &Counts::value_type::second)->first;
  Counts unseen;
  int64_t all = 0;
  int64_t others = 0;
  int64_t misses = 0;
  int64_t most = 0;
  bool respelt = false;
  for (const auto& [label, count] : test_) {
    all += count;
    if (class_of(label) != commonest) others += count;
    if (training_.contains(class_of(label))) continue;
    unseen[label] = count;
    misses += count;
    most = std::max(most, count);
    respelt = respelt || likenesses.contains(likeness_of(label));
  }
  const bool many = (misses > 1 && 3 * misses >= all) || (misses > 0 && misses == all) ||
                    (misses >= 5 && 2 * misses >= others) || (most >= 5 && 10 * most >= others);
  require(!respelt && !many,
          "{} has {}s that training lacks: {}, on {} of its {} {}s. Training has {}. {}To count "
          "them as misses, add --trust-labels",
          file, nouns_.label, some_of(keys_of(unseen)), misses, all, nouns_.text,
          some_of(keys_of(training_)),
          respelt ? "To take them for the ones that are spelt alike, add --merge-labels. " : "");
}

void order_numbers(std::vector<std::string>& labels) {
  const auto is_number = [](const std::string& label) { return value_of(label).has_value(); };
  const auto key = [](const std::string& label) { return std::pair(value_of(label), label); };
  if (std::ranges::all_of(labels, is_number)) std::ranges::sort(labels, {}, key);
}

}  // namespace examples
