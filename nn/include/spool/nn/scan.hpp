#pragma once

#include "spool/nn/recurrent.hpp"

namespace spool::nn {

struct ScanOptions {
  /// Starts from each sequence's own last token. Outputs stay in the input's order.
  bool reverse = false;
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
};

template <Input X, class State>
struct ScanResult {
  X output;
  /// Each sequence's state after its last step.
  State state;
};

namespace detail {

inline std::vector<Tensor> tensors_of(const Tensor& state) { return {state}; }
inline std::vector<Tensor> tensors_of(const LSTMState& state) { return {state.h, state.c}; }
inline std::vector<Tensor> tensors_of(const std::vector<Tensor>& state) { return state; }

template <class State>
State state_from(const std::vector<Tensor>& tensors) {
  if constexpr (std::same_as<State, Tensor>) {
    return tensors[0];
  } else if constexpr (std::same_as<State, LSTMState>) {
    return {tensors[0], tensors[1]};
  } else {
    return tensors;
  }
}

/// From a step's tokens and state to its output and next state.
using ScanStep = std::function<ScanResult<Tensor, std::vector<Tensor>>(const Tensor&,
                                                                       const std::vector<Tensor>&)>;

ScanResult<PackedSequence, std::vector<Tensor>> scan(const ScanStep& step, const AnyInput& input,
                                                     std::vector<Tensor> initial,
                                                     const ScanOptions& options);

}  // namespace detail

/// Runs `cell(x, state)` along time, on just the sequences that have a token at each step.
///
/// The state is a Tensor, an LSTMState or a vector of tensors, with a row for each sequence. The
/// cell returns the next state, whose first tensor is then the output, or a pair `{output, state}`.
template <class Cell, Input X, class State>
ScanResult<X, State> scan(const Cell& cell, const X& input, const State& initial,
                          const ScanOptions& options = {}) {
  const auto step = [&](const Tensor& x,
                        const std::vector<Tensor>& state) -> detail::ScanStep::result_type {
    const auto next = cell(x, detail::state_from<State>(state));
    if constexpr (std::same_as<decltype(next), const State>) {
      const std::vector<Tensor> tensors = detail::tensors_of(next);
      return {tensors.empty() ? Tensor{} : tensors[0], tensors};
    } else {
      return {next.first, detail::tensors_of(next.second)};
    }
  };
  const auto [output, state] = detail::scan(step, input, detail::tensors_of(initial), options);
  return {like(input, output, {options.batch_first}), detail::state_from<State>(state)};
}

}  // namespace spool::nn
