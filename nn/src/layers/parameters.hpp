#pragma once

#include "fused/recurrent.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/recurrent.hpp"
#include "training/leaves.hpp"

// How layers make their parameters.
namespace spool::nn {

inline Tensor parameter(const char* name, const Tensor& values) {
  mark_as_unclaimed(values.requires_grad_().named(name));
  return values;
}

/// Uniform within `1 / sqrt(fan)` of 0: PyTorch's default for products.
Tensor uniform_parameter(const char* name, const Dims& shape, int64_t fan);

/// `dropout` inside a layer, where nothing will write to the result, so that it need not be a copy.
inline Tensor dropped(const Tensor& x, double p) { return p > 0 ? dropout(x, p) : x; }

/// Returns the size.
int64_t require_positive(const char* layer, const char* name, int64_t size);
void require_probability(const char* layer, const char* name, double p);

inline CellType cell_type_of(Nonlinearity nonlinearity) {
  return nonlinearity == Nonlinearity::ReLU ? CellType::ReLU : CellType::Tanh;
}

/// Calls `f(part, PyTorch's suffix for it)` on each of `parts[layer][direction]`.
template <class Part, class F>
void for_each_suffixed(std::vector<std::vector<Part>>& parts, const F& f) {
  for (size_t layer = 0; layer < parts.size(); ++layer) {
    for (size_t direction = 0; direction < parts[layer].size(); ++direction)
      f(parts[layer][direction], fmt::format("_l{}{}", layer, direction == 0 ? "" : "_reverse"));
  }
}

const char* layer_name(CellType cell);
RecurrentWeights recurrent_parameters(CellType cell, int64_t input_size, int64_t hidden_size,
                                      bool bias, int64_t proj_size = 0);

}  // namespace spool::nn
