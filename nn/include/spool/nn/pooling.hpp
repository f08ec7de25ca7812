#pragma once

#include "spool/nn/layers.hpp"
#include "spool/nn/recurrent.hpp"

/// @file
/// From sequences to one row each: `[batch, ...]` in the caller's order, with zeros for an empty
/// sequence, and with no batch dim for a bare `[steps, features]` tensor.

namespace spool::nn {

struct PoolOptions {
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
  /// Bool or Int64, laid out like the tokens. One where it is false or 0 is never read.
  Tensor keep{};
};

Tensor first_step(const AnyInput& input, const PoolOptions& options = {});
Tensor last_step(const AnyInput& input, const PoolOptions& options = {});

Tensor sum_pool(const AnyInput& input, const PoolOptions& options = {});
Tensor mean_pool(const AnyInput& input, const PoolOptions& options = {});
/// The first of equal maxima gets the gradient.
Tensor max_pool(const AnyInput& input, const PoolOptions& options = {});
/// The sum of the tokens, weighted by the softmax over time of `scores`: one for each token, or one
/// for each of its features.
Tensor attention_pool(const AnyInput& input, const AnyInput& scores,
                      const PoolOptions& options = {});

/// `attention_pool`, with scores from a learned vector.
class AttentionPool : public Module {
 public:
  explicit AttentionPool(int64_t features, const TimeOptions& options = {})
      : score(features, 1, {.bias = false}), options_(options) {}
  void visit(Visitor& v) override { v("score", score); }

  template <Input X>
  Tensor operator()(const X& input) const {
    return attention_pool(input, score(input), {options_.batch_first});
  }

  Linear score;

 private:
  TimeOptions options_;
};

/// `last_step` for a Sequential.
class LastTimeStep : public Module {
 public:
  LastTimeStep() = default;
  explicit LastTimeStep(const TimeOptions& options) : options_(options) {}

  Tensor operator()(const AnyInput& input) const {
    return last_step(input, {options_.batch_first});
  }

  /// After a recurrent layer it is `last_hidden()`, in which a backward direction has read it all.
  template <class X, class State>
  Tensor operator()(const RecurrentResult<X, State>& result) const {
    return result.last_hidden();
  }

 private:
  TimeOptions options_;
};

}  // namespace spool::nn
