#pragma once

#include "fused/attention.hpp"
#include "spool/nn/lift.hpp"

// From what users pass to attention, to what the primitive takes.
namespace spool::nn {

/// Any input's real tokens, and where attention finds each sequence among them.
struct Sequences {
  /// Tokens that `keep` leaves out become zeros.
  Sequences(const AnyInput& input, bool batch_first, const Tensor& keep = {});

  /// A user's mask for these keys, which also hides those left out.
  Tensor mask(const Tensor& given, int64_t heads) const;

  PackedSequence packed;
  AttentionSide side;
  /// `[batch, 1, 1, steps]`, or undefined.
  Tensor kept;
};

/// The values' rows, once they are known to go with these keys.
Tensor value_rows(const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first);

/// A user's mask or bias with 4 dims. Undefined stays so.
Tensor as_grid(const Tensor& grid, int64_t batch, int64_t heads);

/// Keys' or values' rows, with zeros for those that `mask` hides from every query. They may hold
/// NaN, which a weight of 0 would not cancel.
Tensor only_seen(const Tensor& rows, const AttentionSide& keys, const Tensor& mask);

/// Draws from the current generator only if there is dropout.
AttentionPlan plan_of(AttentionSide queries, AttentionSide keys, double scale, bool is_causal,
                      double dropout);

}  // namespace spool::nn
