#pragma once

#include <string>
#include <vector>

#include "spool/autograd/tensor.hpp"

// The keys of an optimizer's state dict, and which parameter each belongs to.
namespace spool::optim {

std::string state_key(size_t parameter, std::string_view field);

/// A state dict holds only tensors, so a name is stored as its bytes.
Tensor name_as_tensor(const std::string& name);

/// `state` as an optimizer would have saved it whose parameters have these names, in this order.
TensorDict in_order_of(const std::vector<std::string>& names, const TensorDict& state);

}  // namespace spool::optim
