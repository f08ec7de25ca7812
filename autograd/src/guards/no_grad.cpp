// NoGrad. Under it, tensors remember that recording would have put them on the tape, so that
// compound assignment can treat them alike in both modes. What outlasts its scope is state, and
// forgets.
#include "guards/writes.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tape/seams.hpp"

namespace spool {

bool is_grad_enabled() { return modes.grad_enabled; }

GradMode::GradMode(bool enabled)
    : previous_(std::exchange(modes.grad_enabled, enabled)), previous_scope_(modes.no_grad_scope) {
  static std::atomic<uint32_t> scopes = 0;
  if (enabled != previous_) modes.no_grad_scope = enabled ? 0 : scopes.fetch_add(2) + 1;
}

GradMode::~GradMode() {
  modes.grad_enabled = previous_;
  modes.no_grad_scope = previous_scope_;
}

Lineage lineage_of(const Tensor& tensor) {
  const TensorImpl& t = peek(tensor);
  if (t.requires_grad)
    return t.promise == nullptr && tensor.is_leaf() ? Lineage::Weight : Lineage::Activation;
  if (t.scope != modes.no_grad_scope || t.lineage == Lineage::None) return Lineage::None;
  return t.storage && t.storage->holds_weight ? Lineage::Weight : t.lineage;
}

Lineage lineage_after(std::string_view op, std::span<const detail::Borrowed> inputs) {
  Lineage lineage = Lineage::None;
  for (const Tensor& input : inputs) {
    if (input.defined()) lineage = std::max(lineage, lineage_of(input));
  }
  if (lineage == Lineage::None) return lineage;
  const bool blends = op == "add" || op == "sub" || op == "mul" || op == "div" || op == "neg";
  return std::max(lineage, blends ? Lineage::Blend : Lineage::Activation);
}

}  // namespace spool
