#pragma once

#include "tape/backward.hpp"

namespace spool {

/// All that a backward pass will do, worked out before any gradient changes.
///
/// Each output of each entry has a sum, in which its gradient adds up. The sums are numbered.
struct Plan {
  /// Throws if an entry that has to run cannot.
  explicit Plan(const Pass& pass);
  /// Drops the last step, which frees its entry if the pass has spent it.
  void pop();

  /// In place of a sum's number, for an input whose gradient is not wanted.
  static constexpr size_t nowhere = SIZE_MAX;

  struct Step {
    Visit visit;
    /// The sum of its first output. The other outputs' follow.
    size_t first_sum;
    /// Where its inputs' `destinations` start.
    size_t first_input;
    /// Its number in the printed tape.
    size_t number;
    /// Whether its derivative runs. It does if the gradient of one of its inputs is wanted.
    bool runs;
  };

  /// The ops are in recorded order, and each leaf stands just before the first op that reads it.
  std::vector<Step> steps;
  /// For each input of each op, the sum that its share goes to.
  std::vector<size_t> destinations;
  /// The sum that each root's seed goes to.
  std::vector<size_t> root_sums;
  size_t sum_count = 0;
};

}  // namespace spool
