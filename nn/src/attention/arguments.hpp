#pragma once

#include <array>

#include "fused/attention.hpp"
#include "spool/nn/attention.hpp"

// From what users pass to attention, to what the primitive takes.
namespace spool::nn {

using detail::Sequences;

/// Any input's real tokens, and where attention finds each sequence among them.
struct detail::Sequences {
  /// Tokens that `keep` leaves out become zeros.
  Sequences(const char* op, const AnyInput& input, bool batch_first, const Tensor& keep = {});

  PackedSequence packed;
  SequenceRows side;
  /// A flag for each of the packed tokens, or undefined.
  Tensor kept;
};

/// The values' rows, once they are known to go with these keys.
Tensor value_rows(const char* op, const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first);

/// A user's mask or bias with 4 dims. Undefined stays so.
Tensor as_grid(const Tensor& grid, int64_t batch, int64_t heads);

/// Throws for a Bool mask that shows each token all the later ones, not itself, and not all the
/// earlier ones. That is how a causal mask looks in PyTorch's layers, where true hides.
void refuse_inverted_causal_mask(const char* op, const Tensor& mask);

/// A user's mask as Bool. Undefined stays so.
Tensor as_pair_mask(const char* op, const Tensor& mask);

/// `[..., 1, keys]`: those that `mask` shows to some query.
Tensor shown_keys(const Tensor& mask);

/// Keys' and values' rows, with zeros for those that no query sees. They may hold NaN, which a
/// weight of 0 would not cancel.
std::array<Tensor, 2> only_seen(std::array<Tensor, 2> rows, const SequenceRows& keys,
                                const Tensor& mask, const Tensor& keep);

/// Draws from the current generator only if there is dropout.
AttentionPlan plan_of(const char* op, SequenceRows queries, SequenceRows keys, double scale,
                      bool is_causal, double dropout, std::optional<int64_t> window);

}  // namespace spool::nn
