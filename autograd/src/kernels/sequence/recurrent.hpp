#pragma once

#include <array>
#include <span>

#include "fused/cell_type.hpp"
#include "kernels/product/panels.hpp"

// One recurrent layer over a packed batch, in one direction or both. Arrays are contiguous, and an
// optional one that is not given counts as zeros, or is not computed.
namespace spool::kernels {

template <class Pointer>
struct LayerWeights {
  Pointer input;       // [gates × hidden, features]
  Pointer state;       // [gates × hidden, output]
  Pointer input_bias;  // [gates × hidden]
  Pointer state_bias;  // [gates × hidden]
  Pointer projection;  // [output, hidden]
};

struct RecurrentLayer {
  CellType cell;
  std::span<const int64_t> batch_sizes;
  int64_t tokens;
  int64_t batch;
  int64_t features;
  int64_t hidden;
  int64_t output;
  int64_t directions;
  In x;  // [tokens, features]
  std::array<LayerWeights<Weight>, 2> weights;
  In h0;          // [directions, batch, output]
  In c0;          // [directions, batch, hidden]
  In state_mask;  // [directions, batch, output]: scales h where it enters the state's product
};

/// The layer's outputs, or their gradients.
template <class Pointer>
struct RecurrentOutputs {
  Pointer y;        // [tokens, directions × output]
  Pointer h;        // [directions, batch, output]
  Pointer c;        // [directions, batch, hidden]
  Pointer c_steps;  // [tokens, directions × hidden]
};

/// What forward keeps for backward, besides its outputs.
template <class Pointer>
struct RecurrentTrace {
  Pointer gates;        // [directions, tokens, kept_blocks × hidden]
  Pointer unprojected;  // [directions, tokens, hidden], with a projection only
};

struct RecurrentGradients {
  Out x;
  std::array<LayerWeights<Out>, 2> weights;
  Out h0;
  Out c0;
  /// The trace's gates, if they may be overwritten. They are most of the layer's memory.
  Out spent_gates;
};

void recurrent_forward(DType dtype, const RecurrentLayer& layer,
                       const RecurrentOutputs<Out>& outputs, const RecurrentTrace<Out>& trace);

/// Of the `outputs`, only `y` and `c_steps` are read.
void recurrent_backward(DType dtype, const RecurrentLayer& layer,
                        const RecurrentOutputs<In>& outputs, const RecurrentTrace<In>& trace,
                        const RecurrentOutputs<In>& output_gradients,
                        const RecurrentGradients& gradients);

}  // namespace spool::kernels
