#pragma once

#include "batching/signatures.hpp"

namespace spool::batching {

/// Calls of one kind, as one call.
struct JoinedCall {
  /// One input of the op.
  struct Argument {
    /// Whether all the calls have the same tensor here, which is then passed once.
    bool is_shared;
    /// Where its tensors start among the joined call's inputs.
    size_t first;
    Dims row;
  };
  struct Result {
    const Dims* shape;
    /// Whether the user will see its elements, which must then be its own.
    bool is_seen;
  };

  Op op;
  bool broadcasts;
  size_t calls;
  std::vector<Argument> arguments;
};

/// Runs it as one entry of the tape, which has each call's tensors as inputs and outputs of their
/// own. `results` and what it returns list each call's results in turn.
std::vector<Tensor> run_joined(JoinedCall call, Inputs inputs,
                               std::span<const JoinedCall::Result> results);

}  // namespace spool::batching
