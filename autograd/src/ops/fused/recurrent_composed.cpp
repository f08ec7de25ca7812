// The definition of the recurrent layers, in simple ops.
#include "fused/recurrent.hpp"
#include "fused/scan.hpp"
#include "ops/support.hpp"

namespace spool::composed {

std::vector<Tensor> cell_step(CellType cell, const Tensor& x, const std::vector<Tensor>& state,
                              const RecurrentWeights& weights, const Tensor& state_mask) {
  require(state.size() == (cell == CellType::LSTM ? 2U : 1U),
          "cell_step: got {} state tensors; an LSTM has 2, the others 1", state.size());
  const Tensor& h = state[0];
  const Tensor from_input = linear(x, weights.weight_ih, weights.bias_ih);
  const Tensor from_state =
      linear(state_mask.defined() ? h * state_mask : h, weights.weight_hh, weights.bias_hh);

  if (cell == CellType::Tanh) return {tanh(from_input + from_state)};
  if (cell == CellType::ReLU) return {relu(from_input + from_state)};
  if (cell == CellType::GRU) {
    const std::vector<Tensor> input = chunk(from_input, 3, -1);
    const std::vector<Tensor> recalled = chunk(from_state, 3, -1);
    const Tensor reset = sigmoid(input[0] + recalled[0]);
    const Tensor update = sigmoid(input[1] + recalled[1]);
    const Tensor fresh = tanh(input[2] + reset * recalled[2]);
    return {(1 - update) * fresh + update * h};
  }
  const std::vector<Tensor> gates = chunk(from_input + from_state, 4, -1);
  const Tensor input = sigmoid(gates[0]);
  const Tensor forget = sigmoid(gates[1]);
  const Tensor candidate = tanh(gates[2]);
  const Tensor output = sigmoid(gates[3]);
  const Tensor kept = forget * state[1];
  const Tensor c = kept + input * candidate;
  const Tensor next = output * tanh(c);
  return {weights.weight_hr.defined() ? linear(next, weights.weight_hr) : next, c};
}

RecurrentOutputs recurrent_layer(const RecurrentInputs& in) {
  return recurrent_layer(
      in, [&](size_t d, const Tensor& x, const std::vector<Tensor>& state, const Tensor& mask) {
        return cell_step(in.cell, x, state, in.directions[d], mask);
      });
}

RecurrentOutputs recurrent_layer(const RecurrentInputs& in, const CellStep& step) {
  const bool lstm = in.cell == CellType::LSTM;
  std::vector<Tensor> y, h, c, c_steps;
  for (int64_t d = 0; d < std::ssize(in.directions); ++d) {
    const RecurrentWeights& weights = in.directions[d];
    const auto or_zeros = [&](const Tensor& given, int64_t size) {
      return given.defined() ? given[d] : zeros({in.batch, size}, in.x.dtype());
    };
    std::vector<Tensor> initial(lstm ? 2 : 1);
    initial.front() = or_zeros(in.h0, weights.weight_hh.size(1));
    if (lstm) initial.back() = or_zeros(in.c0, weights.weight_hh.size(0) / 4);

    const Scanned run = scan_rows(
        {in.x}, in.batch_sizes, initial, d == 1,
        [&](const std::vector<Tensor>& x, const std::vector<Tensor>& state) {
          const Tensor mask =
              in.state_mask.defined() ? slice(in.state_mask[d], 0, 0, x[0].size(0)) : Tensor{};
          const std::vector<Tensor> next = step(d, x[0], state, mask);
          return Scanned{next, next};
        });
    y.push_back(run.outputs.front());
    h.push_back(run.state.front());
    c_steps.push_back(run.outputs.back());
    c.push_back(run.state.back());
  }
  return {cat(y, 1), stack(h), lstm ? stack(c) : Tensor{}, lstm ? cat(c_steps, 1) : Tensor{}};
}

}  // namespace spool::composed
