#pragma once

#include <vector>

#include "fused/cell_type.hpp"
#include "spool/autograd/recurrent_weights.hpp"

// The primitive under nn::RNN, nn::GRU and nn::LSTM. `output` is the projection's size if there is
// one, and `hidden` otherwise.
namespace spool {

namespace detail {

struct RecurrentInputs {
  CellType cell;
  /// `[tokens, features]`, packed: step after step, and in each the longest sequence first.
  Tensor x;
  std::vector<int64_t> batch_sizes;
  /// The number of sequences, empty ones included.
  int64_t batch;
  /// Forward, then backward if there are two.
  std::vector<RecurrentWeights> directions;
  Tensor h0{};  ///< `[directions, batch, output]`; undefined means zeros
  Tensor c0{};  ///< `[directions, batch, hidden]`; undefined means zeros
  /// `[directions, batch, output]`, or undefined. Scales `h` on its way into `weight_hh`.
  Tensor state_mask{};
};

struct RecurrentOutputs {
  Tensor y;        ///< `[tokens, directions × output]`
  Tensor h;        ///< `[directions, batch, output]`
  Tensor c;        ///< `[directions, batch, hidden]`, from an LSTM
  Tensor c_steps;  ///< `[tokens, directions × hidden]`, from an LSTM: `c` after each step
};

}  // namespace detail
using detail::RecurrentInputs;
using detail::RecurrentOutputs;

/// One whole layer, as one entry on the tape.
RecurrentOutputs recurrent_layer(const RecurrentInputs& given);

namespace composed {

/// One step, from the state `{h}`, or an LSTM's `{h, c}`, to the next.
std::vector<Tensor> cell_step(CellType cell, const Tensor& x, const std::vector<Tensor>& state,
                              const RecurrentWeights& weights, const Tensor& state_mask = {});

/// The loop over `cell_step`.
RecurrentOutputs recurrent_layer(const RecurrentInputs& inputs);

/// The same loop over another step, which is given the direction and `cell_step`'s tensors.
using CellStep = std::function<std::vector<Tensor>(
    size_t direction, const Tensor& x, const std::vector<Tensor>& state, const Tensor& state_mask)>;
RecurrentOutputs recurrent_layer(const RecurrentInputs& inputs, const CellStep& step);

}  // namespace composed
}  // namespace spool
