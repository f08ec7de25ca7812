#pragma once

#include "ops/support.hpp"

namespace spool::batching {

/// Elementwise ops that run in one pass over rows, with their results kept in the cache.
///
/// Its arrays are numbered: first each step's result, and then each input.
struct Formula {
  static constexpr size_t most_steps = 64;

  /// Some neighbouring columns of an array, as many as the step's result has.
  struct Operand {
    int32_t array = -1;
    int64_t column = 0;
    bool operator==(const Operand&) const = default;
  };
  struct Step {
    Mapping mapping;
    std::array<Operand, 2> operands;
    /// Whether its result is one of the op's.
    bool is_result;
    bool operator==(const Step&) const = default;
  };

  std::vector<Step> steps;
  /// How many columns each array has. An input with only one is broadcast to that many.
  std::vector<int64_t> widths;
  bool operator==(const Formula&) const = default;
};

/// What to save of an input, for an op that may run again in backward. The plain ops might not have
/// saved it, and the user might then write to a constant, so that is copied.
inline Tensor for_running_again(const Tensor& x) {
  return !x.defined() || impl(x).requires_grad || impl(x).storage->is_private ? x : raw::clone(x);
}

/// The op that computes a formula. It saves only its inputs, and its derivative computes the rest
/// again.
struct Fused {
  static constexpr auto name = "fused";
  std::shared_ptr<const Formula> body;
  bool operator==(const Fused& other) const { return body == other.body || *body == *other.body; }

  std::vector<Layout> shape(Inputs x) const;
  std::vector<Tensor> compute(Forward& f) const;
  Gradients derivative(const Backward& b) const;
  std::optional<Joining> batching(Inputs /*x*/) const {
    return Joining{.way = Joining::Way::Broadcast};
  }
  void settings(autograd::Settings& list) const;
};

}  // namespace spool::batching
