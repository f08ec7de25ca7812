#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

// The primitive under nn::ctc_loss.
namespace spool {

/// Frames and labels both lie sequence after sequence.
struct CtcTargets {
  std::vector<int64_t> frame_counts;
  std::vector<int64_t> labels;
  std::vector<int64_t> label_counts;
  int64_t blank;
};

/// From `[frames, classes]` log-probabilities to each sequence's negative log-likelihood. That is
/// infinite, with a gradient of 0, where no alignment is possible.
Tensor ctc_rows(const Tensor& log_probs, const CtcTargets& targets);

namespace composed {
Tensor ctc_rows(const Tensor& log_probs, const CtcTargets& targets);
}

}  // namespace spool
