#pragma once

#include <map>
#include <set>
#include <spool/data.hpp>
#include <string>

#include "common/labelled_table.hpp"

namespace names {

inline constexpr size_t max_name_characters = 10'000;
inline const spool::data::VocabularyOptions alphabet_options{.unknown = "<unknown>"};

/// A name as the model sees it: trimmed, in one normal form and one case. `place` is for errors.
std::string canonical(const std::string& name, const std::string& place);

/// Each language's distinct canonical names. Being sorted, it does not depend on their order.
using Corpus = std::map<std::string, std::set<std::string>>;

struct DataOptions {
  /// A folder with a LANGUAGE.txt for each class, a table, or nothing for the model-written sample.
  std::string path;
  examples::LabelledTable table{"name", "language"};
  examples::LabelOptions labels{};
  double held_out = 0.1;

  std::vector<std::string> files() const;
  /// Whether a file of this name would count as a language, once it is there.
  bool would_read(const std::filesystem::path& file) const;
};

Corpus read_corpus(const DataOptions& source);

/// A name's letter ids, and its language.
using Sample = std::pair<spool::Tensor, int64_t>;

struct Split {
  spool::data::Vocabulary alphabet{alphabet_options};
  spool::data::Vocabulary languages;
  std::vector<Sample> train;
  std::vector<Sample> held_out;
  /// How many of `train` each language has.
  std::vector<int64_t> counts;
  /// Of the corpus.
  std::string digest;
};

/// Holds out that fraction of each language at random, rounded up, but never all of one. The
/// alphabet comes from the rest alone.
Split split_corpus(const Corpus& corpus, double fraction, bool orders_numbers = true);

}  // namespace names
