#pragma once

#include "spool/nn/lift.hpp"
#include "spool/nn/recurrent.hpp"

// Ops along time. Those that give a row for each sequence give `[batch, ...]` in the caller's
// order, with zeros for an empty sequence, and drop the batch dim for a bare `[steps, features]`
// tensor.
namespace spool::nn {

struct TimeOptions {
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
};

/// Each sequence's last real token.
Tensor last_step(const AnyInput& input, const TimeOptions& options = {});

/// The step from sequences to one row each, for a Sequential.
class LastTimeStep : public Module {
 public:
  LastTimeStep() = default;
  explicit LastTimeStep(const TimeOptions& options) : options_(options) {}

  Tensor operator()(const AnyInput& input) const { return last_step(input, options_); }

  /// After a recurrent layer it is `last_hidden()`, in which a backward direction has read it all
  /// too.
  template <class X, class State>
  Tensor operator()(const RecurrentResult<X, State>& result) const {
    return result.last_hidden();
  }

 private:
  TimeOptions options_;
};

}  // namespace spool::nn
