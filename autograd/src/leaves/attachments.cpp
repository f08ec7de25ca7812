// Leaves, and what users attach to a tensor: its grad(), hooks and name.
#include "leaves/attachments.hpp"

#include "calls/scheduler.hpp"
#include "calls/users_op.hpp"
#include "spool/autograd/grad.hpp"
#include "tape/release.hpp"
#include "tensor/raw.hpp"
#include "training/leaves.hpp"

namespace spool {
namespace {

Attachments* find_attachments(const Tensor& tensor) {
  const Edge& edge = impl(tensor).history;
  return edge.entry ? edge.entry->outputs[edge.output].attachments.get() : nullptr;
}

const std::shared_ptr<Attachments>& attachments_of(const char* op, const Tensor& tensor) {
  const Edge& edge = impl(tensor).history;
  require(edge.entry != nullptr,
          "{}: the tensor does not require a gradient; call requires_grad_() first", op);
  std::shared_ptr<Attachments>& attachments = edge.entry->outputs[edge.output].attachments;
  if (!attachments) attachments = std::make_shared<Attachments>();
  return attachments;
}

}  // namespace

Attachments::~Attachments() {
  Disposal disposal;
  if (disposal.is_deep()) {
    disposal.postpone(hooks);
    disposal.postpone(grad);
  }
  hooks.clear();
  grad = {};
}

void run_hooks(Attachments& attachments, GradientSum& sum) {
  std::unique_lock lock(attachments.mutex);
  const auto hooks = attachments.hooks;  // a copy, so that a hook can remove itself
  lock.unlock();
  for (const auto& [order, hook] : hooks) {
    Tensor& gradient = sum.total();
    Tensor replacement;
    {
      const LentGradients lent({&gradient, 1});
      replacement = hook(gradient);
    }
    if (replacement.defined()) {
      require(replacement.shape() == gradient.shape() && replacement.dtype() == gradient.dtype(),
              "backward: a hook turned a {} {} gradient into {} {}", gradient.dtype(),
              gradient.shape(), replacement.dtype(), replacement.shape());
      gradient = std::move(replacement);
    }
    take_back(gradient);
  }
}

bool Tensor::requires_grad() const { return peek(*this).requires_grad; }

bool Tensor::is_leaf() const {
  return !impl(*this).history.entry || impl(*this).history.entry->is_leaf;
}

Tensor Tensor::requires_grad_(bool on) const {
  require(is_leaf() || on, "requires_grad_: only a leaf can be frozen; detach() gives one");
  require(!on || is_floating(dtype()),
          "requires_grad_: only floats have gradients, got {}; convert with .to()", dtype());
  if (on && !impl(*this).history.entry) {
    make_leaf(*this);
    retain_grad();
  }
  if (!on && requires_grad()) before_write("requires_grad_", *impl(*this).storage);
  impl(*this).requires_grad = on;
  impl(*this).frozen = !on;
  if (!on) claim(*this);
  return *this;
}

void Tensor::retain_grad() const {
  Attachments& attachments = *attachments_of("retain_grad", *this);
  const std::scoped_lock lock(attachments.mutex);
  attachments.keeps_grad = true;
}

Tensor Tensor::grad() const {
  Attachments* attachments = find_attachments(*this);
  if (attachments == nullptr) return {};
  const std::scoped_lock lock(attachments->mutex);
  require(!attachments->split_grad.defined(),
          "grad: under split_updates, this rank holds only its share of the gradient of shape {}. "
          "Call DataParallel::gather_gradients() on every rank first",
          peek(*this).shape);
  spread_rows(*attachments, *this);
  // A view, so that `+=` on it writes to the gradient.
  return attachments->grad.defined() ? raw::alias(attachments->grad) : Tensor{};
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (!gradient.defined() && find_attachments(*this) == nullptr) return;
  if (gradient.defined()) {
    require(gradient.shape() == shape() && gradient.dtype() == dtype(),
            "set_grad: expected {} {}, got {} {}", dtype(), shape(), gradient.dtype(),
            gradient.shape());
  }
  before_write("set_grad", *impl(*this).storage);
  Attachments& attachments = *attachments_of("set_grad", *this);
  const Tensor elements = gradient.defined() ? raw::contiguous(raw::alias(gradient)) : gradient;
  const std::scoped_lock lock(attachments.mutex);
  attachments.grad = elements;
  attachments.has_whole_share = elements.defined();
  attachments.row_shares.clear();
  attachments.split_grad = {};
  ++attachments.gradient_version;
  if (!elements.defined()) attachments.unsummed_over = nullptr;
}

HookHandle Tensor::register_hook(std::function<Tensor(const Tensor&)> hook) const {
  const std::shared_ptr<Attachments>& attachments = attachments_of("register_hook", *this);
  const uint64_t order = next_position();
  const std::scoped_lock lock(attachments->mutex);
  attachments->hooks.emplace(order, std::move(hook));
  return HookHandle([order, weak = std::weak_ptr(attachments)] {
    if (const std::shared_ptr<Attachments> owner = weak.lock()) {
      const std::scoped_lock removing(owner->mutex);
      owner->hooks.erase(order);
    }
  });
}

Tensor Tensor::named(std::string name) const {
  Attachments& attachments = *attachments_of("named", *this);
  const std::scoped_lock lock(attachments.mutex);
  attachments.name = std::move(name);
  return *this;
}

std::string Tensor::name() const {
  Attachments* attachments = find_attachments(*this);
  if (attachments == nullptr) return "";
  const std::scoped_lock lock(attachments->mutex);
  return attachments->name;
}

}  // namespace spool
