#pragma once

#include "spool/nn/loss.hpp"

namespace spool::nn {

struct CRFLossOptions {
  /// The mean is over the sequences that are not empty. `Reduction::None` gives a loss for each.
  Reduction reduction = Reduction::Mean;
};

/// A linear-chain conditional random field over tokens of `[tags]` emission scores. A path scores
/// its emissions and its transitions, and a transition of -inf is forbidden.
class CRF : public Module {
 public:
  explicit CRF(int64_t num_tags, const TimeOptions& options = {});
  void visit(Visitor& v) override;

  /// The negative log-likelihood of Int64 `tags`.
  Tensor operator()(const AnyInput& emissions, const AnyInput& tags,
                    const CRFLossOptions& options = {}) const;
  LossParts parts(const AnyInput& emissions, const AnyInput& tags) const;

  /// For each sequence, the log of the sum over all paths of `exp(score)`.
  Tensor log_partition(const AnyInput& emissions) const;

  /// Each sequence's best path, by Viterbi's algorithm, as Int64 tags.
  template <Input X>
  X decode(const X& emissions) const {
    return like(emissions, best_paths(packed(emissions)), {options_.batch_first});
  }

  Tensor start_transitions;  ///< `[tags]`
  Tensor end_transitions;    ///< `[tags]`
  Tensor transitions;        ///< `[from, to]`

 private:
  PackedSequence packed(const AnyInput& emissions) const;
  PackedSequence path_scores(const PackedSequence& emissions, bool best_only) const;
  PackedSequence best_paths(const PackedSequence& emissions) const;
  Tensor sequence_losses(const AnyInput& emissions, const AnyInput& tags) const;

  TimeOptions options_;
};

}  // namespace spool::nn
