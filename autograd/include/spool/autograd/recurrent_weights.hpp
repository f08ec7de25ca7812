#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// One direction of a recurrent layer. `output` is the projection's size, or else `hidden`.
struct RecurrentWeights {
  Tensor weight_ih{};  ///< `[gates × hidden, features]`
  Tensor weight_hh{};  ///< `[gates × hidden, output]`
  Tensor bias_ih{};    ///< `[gates × hidden]`, or undefined
  Tensor bias_hh{};    ///< `[gates × hidden]`, or undefined
  Tensor weight_hr{};  ///< `[output, hidden]` for an LSTM with a projection, or undefined
};

}  // namespace spool
