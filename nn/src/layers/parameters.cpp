#include "layers/parameters.hpp"

#include <cmath>

#include "fused/recurrent.hpp"
#include "spool/nn/init.hpp"

namespace spool::nn {

Tensor uniform_parameter(const char* name, const Dims& shape, int64_t fan) {
  const double bound = 1 / std::sqrt(fan);
  return parameter(name, init::uniform_(empty(shape), -bound, bound));
}

int64_t require_positive(const char* layer, const char* name, int64_t size) {
  require(size > 0 && size <= INT32_MAX, "{}: {} must be from 1 to {}, got {}", layer, name,
          INT32_MAX, size);
  return size;
}

void require_probability(const char* layer, const char* name, double p) {
  require(p >= 0 && p <= 1, "{}: {} must be from 0 to 1, got {}", layer, name, p);
}

const char* layer_name(CellType cell) {
  if (cell == CellType::LSTM) return "LSTM";
  return cell == CellType::GRU ? "GRU" : "RNN";
}

RecurrentWeights recurrent_parameters(CellType cell, int64_t input_size, int64_t hidden_size,
                                      bool bias, int64_t proj_size) {
  require_positive(layer_name(cell), "input_size", input_size);
  require_positive(layer_name(cell), "hidden_size", hidden_size);
  require(proj_size >= 0 && proj_size < hidden_size,
          "LSTM: proj_size must be 0 or less than hidden_size {}, got {}", hidden_size, proj_size);
  const int64_t gates = gate_count(cell) * hidden_size;
  const auto make = [&](bool wanted, const char* name, const Dims& shape) {
    return wanted ? uniform_parameter(name, shape, hidden_size) : Tensor{};
  };
  return {make(true, "weight_ih", {gates, input_size}),
          make(true, "weight_hh", {gates, proj_size > 0 ? proj_size : hidden_size}),
          make(bias, "bias_ih", {gates}), make(bias, "bias_hh", {gates}),
          make(proj_size > 0, "weight_hr", {proj_size, hidden_size})};
}

}  // namespace spool::nn
