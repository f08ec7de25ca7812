#pragma once

#include <tuple>

#include "spool/nn/recurrent.hpp"

namespace spool::nn {

struct ScanOptions {
  /// Starts from each sequence's own last token. Outputs stay in the input's order.
  bool reverse = false;
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
  /// Runs all the steps' ops as one program, which is faster and gives the same results.
  bool compile = false;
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

/// From a step's tokens of each input, and its state, to its output and next state.
using ScanStep = std::function<ScanResult<Tensor, std::vector<Tensor>>(const std::vector<Tensor>&,
                                                                       const std::vector<Tensor>&)>;

ScanResult<PackedSequence, std::vector<Tensor>> scan(const ScanStep& step,
                                                     const std::vector<AnyInput>& inputs,
                                                     std::vector<Tensor> initial,
                                                     const ScanOptions& options);

}  // namespace detail

/// The same as below for several inputs of equal lengths: `scan(cell, std::tuple{x, gaps}, state)`
/// calls `cell(x, gaps, state)`. The output has the kind and layout of the first.
template <class Cell, class X, class... Others, class State>
auto scan(const Cell& cell, const std::tuple<X, Others...>& inputs, const State& initial,
          const ScanOptions& options = {}) {
  const auto step = [&](const std::vector<Tensor>& x,
                        const std::vector<Tensor>& state) -> detail::ScanStep::result_type {
    const auto next = [&]<size_t... I>(std::index_sequence<I...>) {
      return cell(x[I]..., detail::state_from<State>(state));
    }(std::index_sequence_for<X, Others...>{});
    if constexpr (std::same_as<decltype(next), const State>) {
      std::vector<Tensor> tensors = detail::tensors_of(next);
      return {tensors.empty() ? Tensor{} : tensors[0], std::move(tensors)};
    } else {
      return {next.first, detail::tensors_of(next.second)};
    }
  };
  const auto all = std::apply([](const auto&... x) { return std::vector<AnyInput>{x...}; }, inputs);
  const auto [output, state] = detail::scan(step, all, detail::tensors_of(initial), options);
  return ScanResult<std::decay_t<X>, State>{
      like(std::get<0>(inputs), output, {options.batch_first}), detail::state_from<State>(state)};
}

/// Runs `cell(x, state)` along time, on just the sequences that have a token at each step.
///
/// The state is a Tensor, an LSTMState or a vector of tensors, with a row for each sequence. The
/// cell returns the next state, whose first tensor is then the output, or a pair `{output, state}`.
template <class Cell, Input X, class State>
ScanResult<X, State> scan(const Cell& cell, const X& input, const State& initial,
                          const ScanOptions& options = {}) {
  return nn::scan(cell, std::tie(input), initial, options);
}

}  // namespace spool::nn
