#include "parallel/handover.hpp"

#include <unordered_map>

#include "leaves/attachments.hpp"
#include "parallel/shares.hpp"
#include "tensor/raw.hpp"

namespace spool {

std::vector<uint64_t> last_uses(const Tensor& loss, const std::vector<Tensor>& leaves) {
  std::unordered_map<const Entry*, size_t> unseen;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Entry* entry = edge_of(leaves[i]).entry.get();
    if (entry == nullptr || !entry->is_leaf) continue;
    Attachments& attachments = *entry->outputs[0].attachments;
    const std::scoped_lock lock(attachments.mutex);
    if (!attachments.keeps_rows) unseen.emplace(entry, i);
  }
  std::vector<uint64_t> uses(leaves.size());
  const Edge root = edge_of(loss);
  for (const Visit& entry : history({&root, 1})) {
    if (!entry.is_open()) continue;
    for (const Input& input : entry->inputs) {
      if (const auto leaf = unseen.extract(input.edge.entry.get()))
        uses[leaf.mapped()] = entry->position;
    }
  }
  return uses;
}

bool has_hooks(const Tensor& leaf) {
  Attachments* attachments = leaf_attachments(leaf);
  if (attachments == nullptr) return false;
  const std::scoped_lock lock(attachments->mutex);
  return !attachments->hooks.empty();
}

void backward_with(const Tensor& loss, const std::vector<Handover>& handovers) {
  std::map<const Entry*, std::function<void()>> early;
  for (const auto& [leaf, then] : handovers) early.emplace(edge_of(leaf).entry.get(), then);
  backward_into_leaves(loss, {}, false, early);
}

Tensor take_gradient(const Tensor& leaf) {
  Tensor gradient = gathered_gradient(leaf);
  leaf.set_grad({});
  return gradient.defined() ? raw::own(std::move(gradient)) : gradient;
}

}  // namespace spool
