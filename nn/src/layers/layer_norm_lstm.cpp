#include "fused/recurrent.hpp"
#include "fused/scan.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {

LayerNormLSTM::LayerNormLSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : LSTMBase(input_size, hidden_size, options), norms(weights.size()) {
  for (std::vector<Norms>& layer : norms) {
    while (layer.size() < weights[0].size()) {
      layer.push_back({LayerNorm(4 * hidden_size, {.bias = false}),
                       LayerNorm(4 * hidden_size, {.bias = false}),
                       LayerNorm(hidden_size, {.bias = options.bias})});
    }
  }
}

void LayerNormLSTM::visit(Visitor& v) {
  LSTMBase::visit(v);
  for_each_suffixed(norms, [&](Norms& norm, const std::string& suffix) {
    v("norm_ih" + suffix, norm.ih);
    v("norm_hh" + suffix, norm.hh);
    v("norm_cell" + suffix, norm.cell);
  });
}

RecurrentOutputs LayerNormLSTM::run_layer(size_t layer, const RecurrentInputs& inputs) const {
  const auto cell = [&](size_t direction, const Tensor& x, const std::vector<Tensor>& state,
                        const Tensor& mask) -> std::vector<Tensor> {
    const RecurrentWeights& w = inputs.directions[direction];
    const Norms& norm = norms[layer][direction];
    Tensor sums = norm.ih(linear(x, w.weight_ih)) +
                  norm.hh(linear(mask.defined() ? state[0] * mask : state[0], w.weight_hh));
    if (w.bias_ih.defined()) sums = sums + (w.bias_ih + w.bias_hh);
    const std::vector<Tensor> gates = chunk(sums, 4, 1);
    const Tensor c = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
    const Tensor h = sigmoid(gates[3]) * tanh(norm.cell(c));
    return {w.weight_hr.defined() ? linear(h, w.weight_hr) : h, c};
  };
  RecurrentOutputs outputs;
  run_compiled([&] { outputs = composed::recurrent_layer(inputs, cell); });
  return outputs;
}

}  // namespace spool::nn
