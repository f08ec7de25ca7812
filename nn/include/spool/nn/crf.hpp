#pragma once

#include "spool/nn/loss.hpp"

namespace spool::nn {

struct CRFLossOptions {
  /// The mean is over the sequences that are not empty. `Reduction::None` gives a loss for each.
  Reduction reduction = Reduction::Mean;
  /// A token with this tag is left out.
  int64_t ignore_index = -100;
  /// Bool or Int64, laid out like the emissions' tokens. True or 1 keeps.
  Tensor keep{};
};

struct CRFPartitionOptions {
  Tensor keep{};
};

struct CRFDecodeOptions {
  Tensor keep{};
  /// The tag of a token that `keep` leaves out.
  int64_t ignore_index = -100;
};

/// A linear-chain conditional random field over tokens of `[tags]` emission scores. A path scores
/// its emissions and its transitions, and a transition of -inf is forbidden. A token that is left
/// out is never read, and its neighbours follow each other in the chain.
class CRF : public Module {
 public:
  explicit CRF(int64_t num_tags, const TimeOptions& options = {});
  void visit(Visitor& v) override;

  /// The negative log-likelihood of Int64 `tags`.
  Tensor operator()(const AnyInput& emissions, const AnyInput& tags,
                    const CRFLossOptions& options = {}) const;
  LossParts parts(const AnyInput& emissions, const AnyInput& tags,
                  const CRFLossOptions& options = {}) const;

  /// For each sequence, the log of the sum over all paths of `exp(score)`.
  Tensor log_partition(const AnyInput& emissions, const CRFPartitionOptions& options = {}) const;

  /// Each sequence's best path, by Viterbi's algorithm, as Int64 tags.
  template <Input X>
  X decode(const X& emissions, const CRFDecodeOptions& options = {}) const {
    return like(emissions, best_paths(emissions, options), {options_.batch_first});
  }

  Tensor start_transitions;  ///< `[tags]`
  Tensor end_transitions;    ///< `[tags]`
  Tensor transitions;        ///< `[from, to]`

 private:
  struct Chains;

  PackedSequence best_paths(const AnyInput& emissions, const CRFDecodeOptions& options) const;
  /// Each sequence's loss, and how many are not empty.
  std::pair<Tensor, int64_t> sequence_losses(const AnyInput& emissions, const AnyInput& tags,
                                             const CRFLossOptions& options) const;

  TimeOptions options_;
};

}  // namespace spool::nn
