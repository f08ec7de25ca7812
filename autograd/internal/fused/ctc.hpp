#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

// The primitive under nn::ctc_loss.
namespace spool {

/// Frames and labels both lie sequence after sequence.
struct CtcTargets {
  /// Each frame's own row of the log-probabilities. Other rows are never read.
  std::vector<int64_t> frames;
  std::vector<int64_t> frame_counts;
  std::vector<int64_t> labels;
  std::vector<int64_t> label_counts;
  int64_t blank;
};

struct CtcLosses {
  Tensor losses;
  Tensor impossible;
};

/// From `[rows, classes]` log-probabilities to each sequence's negative log-likelihood. Where no
/// alignment is possible that is 0, and `impossible` is true.
CtcLosses ctc_rows(const Tensor& log_probs, const CtcTargets& targets);

namespace composed {
CtcLosses ctc_rows(const Tensor& log_probs, const CtcTargets& targets);
}

}  // namespace spool
