#pragma once

#include <functional>
#include <vector>

#include "spool/autograd/tensor.hpp"

// Taking each gradient as soon as it is complete, while the backward pass goes on.
namespace spool {

/// For each leaf, the position of the last op that a pass from `loss` will take a share from.
/// Higher ones come sooner. It is 0 for a leaf that is not reached, or is a sparse embedding's.
std::vector<uint64_t> last_uses(const Tensor& loss, const std::vector<Tensor>& leaves);

bool has_hooks(const Tensor& leaf);

struct Handover {
  Tensor leaf;
  /// Called once `leaf.grad()` has all that this pass adds to it.
  std::function<void()> then;
};

/// `loss.backward()`, with these handovers.
void backward_with(const Tensor& loss, const std::vector<Handover>& handovers);

/// Unsets `leaf.grad()`, and returns it in elements that nothing else sees.
Tensor take_gradient(const Tensor& leaf);

}  // namespace spool
