#include "spool/nn/cells.hpp"

#include "fused/recurrent.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {

Cell::Cell(CellType type, int64_t input_size, int64_t hidden_size, bool bias)
    : RecurrentWeights(recurrent_parameters(type, input_size, hidden_size, bias)), type_(type) {}

void Cell::visit(Visitor& v) {
  v("weight_ih", weight_ih);
  v("weight_hh", weight_hh);
  v("bias_ih", bias_ih);
  v("bias_hh", bias_hh);
}

std::vector<Tensor> Cell::step(const Tensor& x, std::vector<Tensor> state) const try {
  require(x.dim() > 0 && x.size(-1) == weight_ih.size(1),
          "{}Cell: expected {} features, got shape {}", layer_name(type_), weight_ih.size(1),
          x.shape());
  const Dims shape = x.shape().with(x.dim() - 1, weight_hh.size(1));
  for (Tensor& part : state) {
    if (!part.defined()) part = zeros(shape, x.dtype());
    require(part.shape() == shape && part.dtype() == x.dtype(),
            "{}Cell: expected a {} state of shape {}, got {} {}", layer_name(type_), x.dtype(),
            shape, part.dtype(), part.shape());
  }
  return composed::cell_step(type_, x, state, *this);
} catch (const Error& error) {
  rethrow_with_name(error);
}

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options)
    : Cell(cell_type_of(options.nonlinearity), input_size, hidden_size, options.bias) {}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell(CellType::GRU, input_size, hidden_size, options.bias) {}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell(CellType::LSTM, input_size, hidden_size, options.bias) {}

LSTMState LSTMCell::operator()(const Tensor& x, const LSTMState& state) const {
  const std::vector<Tensor> next = step(x, {state.h, state.c});
  return {next[0], next[1]};
}

}  // namespace spool::nn
