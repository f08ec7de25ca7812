#pragma once

#include "fused/recurrent.hpp"
#include "spool/autograd.hpp"

// How layers make their parameters.
namespace spool::nn {

inline Tensor parameter(const char* name, const Tensor& values) {
  return values.requires_grad_().named(name);
}

/// Uniform within `1 / sqrt(fan)` of 0: PyTorch's default for products.
Tensor uniform_parameter(const char* name, const Dims& shape, int64_t fan);

/// Returns the size.
int64_t require_positive(const char* layer, const char* name, int64_t size);
void require_probability(const char* layer, const char* name, double p);

const char* layer_name(CellType cell);
RecurrentWeights recurrent_parameters(CellType cell, int64_t input_size, int64_t hidden_size,
                                      bool bias, int64_t proj_size = 0);

}  // namespace spool::nn
