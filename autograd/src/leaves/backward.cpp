// `backward()`: a pass whose hook adds each complete gradient to its tensor's `grad()`.
#include "leaves/attachments.hpp"
#include "tensor/modes.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

void deliver(const Entry& entry, size_t output, GradientSum& sum) {
  Attachments* attachments = entry.outputs[output].attachments.get();
  if (attachments == nullptr || sum.empty() || add_rows_to_grad(*attachments, sum)) return;
  run_hooks(*attachments, sum);
  add_to_grad(*attachments, entry.is_leaf ? std::move(sum.total()) : sum.total());
}

}  // namespace

void backward_into_leaves(const Tensor& output, const Tensor& seed, bool retain_graph,
                          const std::map<const Entry*, std::function<void()>>& early) {
  // Inside `batched`, the entries on the way may be other samples' too.
  Pass pass{.retain_graph = retain_graph || modes.scheduler != nullptr};
  pass.add_root("backward", output, seed);

  // Leaves wait for the end, so that a pass which throws has changed no grad(), and so that their
  // hooks run in a fixed order: the newest leaf's first.
  std::vector<std::shared_ptr<Entry>> reached;
  std::map<uint64_t, std::pair<const Entry*, GradientSum>, std::greater<>> waiting;
  pass.on_complete = [&](const std::shared_ptr<Entry>& entry, size_t i, GradientSum& sum) {
    if (!entry->is_leaf) return deliver(*entry, i, sum);
    reached.push_back(entry);
    if (const auto taker = early.find(entry.get()); taker != early.end()) {
      deliver(*entry, i, sum);
      return taker->second();
    }
    sum.add_products();
    waiting.try_emplace(entry->position, entry.get(), std::move(sum));
  };
  const ModesScope scope({.grad_enabled = false, .observers = modes.observers});
  run_backward(pass);
  note_reached(reached);
  for (auto& [position, leaf] : waiting) deliver(*leaf.first, 0, leaf.second);
}

void add_to_grad(Attachments& attachments, Tensor gradient) {
  const std::scoped_lock lock(attachments.mutex);
  if (!attachments.keeps_grad) return;
  // Users write to grad(), so it must share its elements with nothing, and it must own no tape.
  if (!take_over(gradient) || gradient.requires_grad()) gradient = raw::clone(gradient);
  if (attachments.grad.defined()) {
    require(attachments.grad.dtype() == gradient.dtype(),
            "backward: a leaf's dtype changed after the forward pass");
    raw::binary_into(raw::Function::add, gradient, attachments.grad, gradient);
  }
  attachments.grad = std::move(gradient);
  attachments.has_whole_share = true;
}

void Tensor::backward(const BackwardOptions& options) const { backward(Tensor{}, options); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  backward_into_leaves(*this, gradient, options.retain_graph);
}

}  // namespace spool
