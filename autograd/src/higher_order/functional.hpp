#pragma once

#include "spool/autograd/grad.hpp"

namespace spool {

/// The Jacobian of a recorded `output` by each of `inputs`.
std::vector<Tensor> jacobian_of(const Tensor& output, const TensorList& inputs, bool create_graph);

}  // namespace spool
