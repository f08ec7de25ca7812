// What a backward pass refuses.
#include "spool/autograd/creation.hpp"
#include "tape/backward.hpp"

namespace spool {

void Pass::add_root(const char* op, const Tensor& output, const Tensor& seed) {
  require(output.requires_grad(),
          "{}: the tensor has no history: nothing that it was computed from requires a gradient, "
          "or it was computed under NoGrad",
          op);
  if (seed.defined()) {
    require(seed.shape() == output.shape() && seed.dtype() == output.dtype(),
            "{}: a {} {} output needs a gradient like itself, got {} {}", op, output.dtype(),
            output.shape(), seed.dtype(), seed.shape());
  } else {
    require(
        output.numel() == 1,
        "{}: expected one element, got shape {}; take its sum() or mean(), or pass its gradient",
        op, output.shape());
  }
  roots.push_back(edge_of(output));
  seeds.push_back(seed.defined() ? seed : ones_like(output));
}

void check_runnable(const Entry& entry, bool create_graph) {
  require(!create_graph || !entry.differentiable_once,
          "grad: {} is differentiable only once, so create_graph cannot pass through it",
          entry.name);
  for (const Saved& saved : entry.saved) {
    if (!saved.tensor.defined() || impl(saved.tensor).storage->version == saved.version) continue;
    fail(
        "backward: a tensor of shape {} that {} saved has been written to since. "
        "Call backward() before the write or the optimizer's step",
        impl(saved.tensor).shape, entry.name);
  }
}

void require_unspent(bool unspent, const Entry& entry) {
  require(unspent,
          "backward: an earlier pass has already freed the entry of {}. Give that pass "
          ".retain_graph = true, or detach() what you carry from one step to the next",
          entry.name);
}

}  // namespace spool
