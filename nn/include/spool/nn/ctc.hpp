#pragma once

#include "spool/nn/loss.hpp"
#include "spool/nn/search.hpp"

/// @file
/// Connectionist temporal classification: labels that are not aligned with their frames.

namespace spool::nn {

struct CTCOptions {
  int64_t blank = 0;
  /// As in PyTorch, the mean first divides each sequence's loss by its number of labels.
  Reduction reduction = Reduction::Mean;
  /// A target that its frames cannot spell gives 0, and not an error.
  bool zero_infinity = false;
};

/// Frames of `[classes]` log-probabilities against sequences of Int64 labels, each with their own
/// lengths. A bare tensor of frames is `[steps, batch, classes]`, and one of labels `[batch,
/// labels]`. `Reduction::None` gives a loss for each sequence.
Tensor ctc_loss(const AnyInput& log_probs, const AnyInput& targets, const CTCOptions& options = {});
LossParts ctc_loss_parts(const AnyInput& log_probs, const AnyInput& targets,
                         const CTCOptions& options = {});

using CTCLoss = Loss<CTCOptions, ctc_loss, ctc_loss_parts>;

struct CTCDecodeOptions {
  int64_t blank = 0;
};

/// Each sequence's likeliest class at each frame, with repeats merged and then blanks dropped.
std::vector<std::vector<int64_t>> ctc_greedy_decode(const AnyInput& log_probs,
                                                    const CTCDecodeOptions& options = {});

struct CTCBeamSearchOptions {
  int64_t blank = 0;
  int64_t num_beams = 16;
  int64_t num_return_sequences = 1;
};

/// Prefix beam search: each sequence's likeliest labellings, best first. A `log_prob` adds up those
/// of a labelling's alignments that stayed in the beam.
std::vector<std::vector<Hypothesis>> ctc_beam_search(const AnyInput& log_probs,
                                                     const CTCBeamSearchOptions& options = {});

}  // namespace spool::nn
