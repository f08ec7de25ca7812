#pragma once

#include "spool/autograd/ops/attention.hpp"
#include "spool/nn/lift.hpp"

// From what users pass to attention, to what the primitive takes.
namespace spool::nn {

/// Any input's real tokens, and where attention finds each sequence among them.
struct Sequences {
  Sequences(const AnyInput& input, bool batch_first);

  PackedSequence packed;
  AttentionSide side;
};

/// The values' rows, once they are known to go with these keys.
Tensor value_rows(const Sequences& keys, const AnyInput& key, const AnyInput& value,
                  bool batch_first);

/// Adds a user's mask and bias to `inputs`, whose queries are already there.
AttentionInputs with_grids(AttentionInputs inputs, int64_t batch, const Tensor& mask,
                           const Tensor& bias);

/// Draws from the current generator only if there is dropout.
AttentionPlan plan_of(AttentionSide queries, AttentionSide keys, double scale, bool is_causal,
                      double dropout);

}  // namespace spool::nn
