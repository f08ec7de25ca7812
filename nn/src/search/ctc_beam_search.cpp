#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "search/beams.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/ctc.hpp"
#include "spool/nn/pack.hpp"

namespace spool::nn {
namespace {

constexpr double log_zero = -std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == log_zero ? a : a + std::log1p(std::exp(b - a));
}

/// Some labels, as the id of all but the last, and the last. So a frame's cost ignores their
/// length.
using Prefix = std::pair<int64_t, int64_t>;

/// The log-probabilities of the alignments that spell a prefix, by what their last frame is.
struct Alignments {
  double on_blank = log_zero;
  double on_label = log_zero;

  double total() const { return log_add(on_blank, on_label); }
};

class PrefixSearch {
 public:
  explicit PrefixSearch(const CTCBeamSearchOptions& options)
      : options_(options), beams_{{Prefix{no_prefix, options.blank}, {.on_blank = 0}}} {}

  /// New prefixes are tried with the `likeliest` classes only.
  void read(std::span<const double> frame, std::span<const int64_t> likeliest) {
    std::map<Prefix, Alignments> next;
    for (const auto& [prefix, from] : beams_)
      next[prefix] = {from.total() + frame[options_.blank], from.on_label + frame[prefix.second]};
    for (const auto& [prefix, from] : beams_) {
      const int64_t id = id_of(prefix);
      // A label counts again only after a blank.
      const auto adding = [&, last = prefix.second, on_blank = from.on_blank,
                           total = from.total()](int64_t label) {
        return (label == last ? on_blank : total) + frame[label];
      };
      for (auto kept = next.lower_bound({id, 0}); kept != next.end() && kept->first.first == id;
           ++kept)
        kept->second.on_label = log_add(kept->second.on_label, adding(kept->first.second));
      for (const int64_t label : likeliest) {
        if (label != options_.blank)
          next.try_emplace({id, label}, Alignments{.on_label = adding(label)});
      }
    }
    beams_.clear();
    for (const Ranked& best : best_of(next, options_.num_beams))
      beams_.insert(next.extract(best.prefix));
  }

  std::vector<Hypothesis> results() const {
    std::vector<Hypothesis> found;
    for (const auto& [prefix, score] : best_of(beams_, options_.num_return_sequences)) {
      std::vector<int64_t> labels;
      for (Prefix rest = prefix; rest.first != no_prefix; rest = prefixes_[rest.first])
        labels.push_back(rest.second);
      found.push_back({{labels.rbegin(), labels.rend()}, score, score});
    }
    return found;
  }

 private:
  static constexpr int64_t no_prefix = -1;

  struct Ranked {
    Prefix prefix;
    double score;
  };

  static std::vector<Ranked> best_of(const std::map<Prefix, Alignments>& all, int64_t count) {
    std::vector<Ranked> ranked;
    for (const auto& [prefix, alignments] : all) {
      if (const double score = alignments.total(); score > log_zero)
        offer(ranked, {prefix, score}, count);
    }
    return ranked;
  }

  int64_t id_of(const Prefix& prefix) {
    const auto [entry, is_new] = ids_.try_emplace(prefix, std::ssize(prefixes_));
    if (is_new) prefixes_.push_back(prefix);
    return entry->second;
  }

  CTCBeamSearchOptions options_;
  std::map<Prefix, Alignments> beams_;
  std::map<Prefix, int64_t> ids_;
  std::vector<Prefix> prefixes_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> ctc_beam_search(const AnyInput& log_probs,
                                                     const CTCBeamSearchOptions& options) {
  const NoGrad guard;
  require_beam_sizes("ctc_beam_search", options.num_beams, options.num_return_sequences);
  const PackedSequence batch = to_packed(log_probs);
  require(batch.data().dim() == 2 && is_floating(batch.data().dtype()),
          "ctc_beam_search: expected each frame to be [classes] floats, got {} {}",
          batch.data().dtype(), batch.data().shape().from(1));
  const int64_t classes = batch.data().size(1);
  require(options.blank >= 0 && options.blank < classes,
          "ctc_beam_search: blank {} is out of range for {} classes", options.blank, classes);
  // Besides the blank and a repeat, this many fill the beam, so no rarer class could enter it.
  const int64_t tried = std::min(options.num_beams, classes - 2) + 2;

  std::vector<std::vector<Hypothesis>> results;
  for (const Tensor& sequence : unpack_sequence(batch)) {
    require(all(isfinite(amax(sequence, 1))).item<bool>(),
            "ctc_beam_search: a frame of row {} holds NaN or +inf, or is all -inf", results.size());
    const auto frames = sequence.to_vector<double>();
    const auto likeliest = topk(sequence, tried).indices.to_vector<int64_t>();
    PrefixSearch search(options);
    for (int64_t t = 0; t < sequence.size(0); ++t) {
      search.read(std::span(frames).subspan(t * classes, classes),
                  std::span(likeliest).subspan(t * tried, tried));
    }
    results.push_back(search.results());
  }
  return results;
}

}  // namespace spool::nn
