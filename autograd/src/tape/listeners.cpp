// Leaves, and what users attach to a tensor: its grad(), hooks and name.
#include "tape/listeners.hpp"

#include "spool/autograd/grad.hpp"
#include "tape/accumulate.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

Listeners* find_listeners(const Tensor& tensor) {
  const Edge& edge = impl(tensor).history;
  return edge.entry ? edge.entry->outputs[edge.output].listeners.get() : nullptr;
}

const std::shared_ptr<Listeners>& listeners_of(const char* op, const Tensor& tensor) {
  const Edge& edge = impl(tensor).history;
  require(edge.entry != nullptr,
          "{}: the tensor does not require a gradient; call requires_grad_() first", op);
  std::shared_ptr<Listeners>& listeners = edge.entry->outputs[edge.output].listeners;
  if (!listeners) listeners = std::make_shared<Listeners>();
  return listeners;
}

void run_hooks(Listeners& listeners, Tensor& gradient) {
  std::unique_lock lock(listeners.mutex);
  const auto hooks = listeners.hooks;  // a copy, so that a hook can remove itself
  lock.unlock();
  for (const auto& [order, hook] : hooks) {
    const Tensor replacement = hook(gradient);
    if (!replacement.defined()) continue;
    require(replacement.shape() == gradient.shape() && replacement.dtype() == gradient.dtype(),
            "backward: a hook turned a {} {} gradient into {} {}", gradient.dtype(),
            gradient.shape(), replacement.dtype(), replacement.shape());
    gradient = replacement;
  }
}

void keep_gradient(Listeners& listeners, Tensor gradient) {
  const std::scoped_lock lock(listeners.mutex);
  if (!listeners.keeps_grad) return;
  // Users write to grad(), so it must share its elements with nothing, and it must own no tape.
  if (!is_exclusive(gradient) || gradient.requires_grad()) gradient = raw::clone(gradient);
  if (listeners.grad.defined()) {
    require(listeners.grad.dtype() == gradient.dtype(),
            "backward: a leaf's dtype changed after the forward pass");
    raw::binary_into(raw::Binary::Add, gradient, listeners.grad, gradient);
  }
  listeners.grad = std::move(gradient);
}

}  // namespace

void notify_listeners(const Entry& entry, std::span<Tensor> gradients, bool keep) {
  for (size_t i = 0; i < gradients.size(); ++i) {
    Listeners* listeners = entry.outputs[i].listeners.get();
    if (listeners == nullptr || !gradients[i].defined()) continue;
    run_hooks(*listeners, gradients[i]);
    if (keep) keep_gradient(*listeners, entry.is_leaf ? std::move(gradients[i]) : gradients[i]);
  }
}

bool Tensor::requires_grad() const { return impl(*this).requires_grad; }

bool Tensor::is_leaf() const {
  return !impl(*this).history.entry || impl(*this).history.entry->is_leaf;
}

Tensor Tensor::requires_grad_(bool on) const {
  require(is_leaf() || on, "requires_grad_: only a leaf can be frozen; detach() gives one");
  require(!on || is_floating(dtype()),
          "requires_grad_: only floats have gradients, got {}; convert with .to()", dtype());
  if (on && !impl(*this).history.entry) {
    const auto leaf = make_recycled<Entry>("leaf");
    leaf->is_leaf = true;
    leaf->position = next_position();
    leaf->outputs.emplace_back(shape(), dtype());
    set_history(*this, {leaf});
    retain_grad();
    impl(*this).storage->holds_weight = true;
  }
  impl(*this).requires_grad = on;
  return *this;
}

void Tensor::retain_grad() const {
  Listeners& listeners = *listeners_of("retain_grad", *this);
  const std::scoped_lock lock(listeners.mutex);
  listeners.keeps_grad = true;
}

Tensor Tensor::grad() const {
  Listeners* listeners = find_listeners(*this);
  if (listeners == nullptr) return {};
  const std::scoped_lock lock(listeners->mutex);
  return listeners->grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (!gradient.defined() && find_listeners(*this) == nullptr) return;
  if (gradient.defined()) {
    require(gradient.shape() == shape() && gradient.dtype() == dtype(),
            "set_grad: expected {} {}, got {} {}", dtype(), shape(), gradient.dtype(),
            gradient.shape());
  }
  Listeners& listeners = *listeners_of("set_grad", *this);
  const std::scoped_lock lock(listeners.mutex);
  listeners.grad = gradient.defined() ? raw::contiguous(gradient.detach()) : gradient;
}

HookHandle Tensor::register_hook(std::function<Tensor(const Tensor&)> hook) const {
  const std::shared_ptr<Listeners>& listeners = listeners_of("register_hook", *this);
  const uint64_t order = next_position();
  const std::scoped_lock lock(listeners->mutex);
  listeners->hooks.emplace(order, std::move(hook));
  return HookHandle([order, weak = std::weak_ptr(listeners)] {
    if (const std::shared_ptr<Listeners> owner = weak.lock()) {
      const std::scoped_lock removing(owner->mutex);
      owner->hooks.erase(order);
    }
  });
}

Tensor Tensor::named(std::string name) const {
  Listeners& listeners = *listeners_of("named", *this);
  const std::scoped_lock lock(listeners.mutex);
  listeners.name = std::move(name);
  return *this;
}

std::string Tensor::name() const {
  Listeners* listeners = find_listeners(*this);
  if (listeners == nullptr) return "";
  const std::scoped_lock lock(listeners->mutex);
  return listeners->name;
}

}  // namespace spool
