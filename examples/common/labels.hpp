#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/command_line.hpp"

namespace examples {

inline constexpr size_t max_labels = 1000;

struct LabelOptions {
  void add_to(Command command);

  bool trust = false;
  bool merge = false;
};

/// What a program calls its data, for messages.
struct LabelNouns {
  std::string text;
  std::string label;
  /// The options that choose their columns.
  std::string text_option;
  std::string label_option;
};

/// Looks at a labelled set before training, for the signs of a file that was misread.
class LabelCheck {
 public:
  LabelCheck(LabelNouns nouns, const LabelOptions& options)
      : nouns_(std::move(nouns)), options_(options) {}

  void add_training(const std::string& text, const std::string& label, const std::string& place);
  void add_test(const std::string& label, const std::string& place);
  /// Throws if the labels look wrong. The arguments are what errors call the two sets.
  void finish(const std::string& training, const std::string& test = "");

  /// After `finish`: the class that a label of either set stands for.
  std::string class_of(const std::string& label) const;

 private:
  using Counts = std::map<std::string, int64_t>;

  void refuse_swapped_columns(const std::string& file) const;
  void refuse_lists_and_scores(const std::string& file) const;
  void join_spellings(const std::string& file);
  void refuse_unseen(const std::string& file) const;

  LabelNouns nouns_;
  LabelOptions options_;
  Counts training_;
  Counts test_;
  int64_t samples_ = 0;
  /// Hashes of distinct texts, as long as they could be fewer than the labels.
  std::set<size_t> texts_;
  bool all_texts_are_numbers_ = true;
  std::map<std::string, std::string> joined_;
};

/// If all the labels are numbers, puts them in order of value.
void order_numbers(std::vector<std::string>& labels);

}  // namespace examples
