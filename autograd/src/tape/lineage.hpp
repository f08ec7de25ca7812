#pragma once

#include "tape/thread_state.hpp"
#include "tensor/impl.hpp"

// Under NoGrad, tensors remember that recording would have put them on the tape, so that compound
// assignment can treat them alike in both modes. What outlasts its scope is state, and forgets.
namespace spool {

inline Lineage lineage_of(const Tensor& tensor) {
  const TensorImpl& t = impl(tensor);
  if (t.requires_grad) return tensor.is_leaf() ? Lineage::Weight : Lineage::Activation;
  if (t.scope != no_grad_scope || t.lineage == Lineage::None) return Lineage::None;
  return t.storage->holds_weight ? Lineage::Weight : t.lineage;
}

/// The lineage of what an op makes of these inputs.
template <class Inputs>
Lineage lineage_after(const Inputs& inputs) {
  Lineage lineage = Lineage::None;
  int64_t numel = 1;
  bool elementwise = true;
  for (const Tensor& input : inputs) {
    if (!input.defined()) continue;
    lineage = std::max(lineage, lineage_of(input));
    if (impl(input).numel == 1) continue;
    elementwise = elementwise && (numel == 1 || numel == impl(input).numel);
    numel = impl(input).numel;
  }
  if (lineage == Lineage::None) return lineage;
  return std::max(lineage, elementwise ? Lineage::Blend : Lineage::Activation);
}

}  // namespace spool
