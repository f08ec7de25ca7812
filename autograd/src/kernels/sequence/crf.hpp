#pragma once

#include <cstdint>
#include <vector>

#include "kernels/rows.hpp"

namespace spool::kernels {

/// A linear chain's `[from, to]` transitions and its `[tags]` start and end, or their gradients.
template <class T>
struct ChainScores {
  T* transitions;
  T* start;
  T* end;
};

/// A linear-chain CRF, which takes one sequence of at least one token at a time. Emissions and
/// `alpha` are `[tokens, tags]`. A score of -inf is forbidden.
class Chain {
 public:
  Chain(int64_t tags, const ChainScores<const double>& scores);

  /// The log-partition. Writes to `alpha` the log-sum of the paths that end at each token and tag.
  double forward(Rows<const double> emissions, int64_t tokens, Rows<double> alpha) const;
  /// Adds `slope` times the log-partition's gradient to `marginals`, which start at 0, and to `to`.
  void backward(Rows<const double> alpha, int64_t tokens, double slope, Rows<double> marginals,
                const ChainScores<double>& to) const;
  /// Viterbi's algorithm. Ties go to the lowest tag, from the last token back.
  void best_path(Rows<const double> emissions, int64_t tokens, int64_t* path) const;

 private:
  struct Step;

  int64_t tags_;
  ChainScores<const double> scores_;
  /// The best transition into each tag, and `exp(transitions - peaks)`.
  std::vector<double> peaks_;
  std::vector<double> factors_;
};

}  // namespace spool::kernels
