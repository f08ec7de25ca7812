#include <algorithm>
#include <cmath>

#include "leaves/attachments.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "spool/autograd/ops/compare.hpp"
#include "tensor/raw.hpp"
#include "training/leaves.hpp"

namespace spool {
namespace {

/// `f` of the attachments under their lock, or a default value if the tensor is no leaf.
template <class F>
auto with_leaf(const Tensor& tensor, const F& f) {
  Attachments* attachments = leaf_attachments(tensor);
  if (attachments == nullptr) return decltype(f(*attachments))();
  const std::scoped_lock lock(attachments->mutex);
  return f(*attachments);
}

}  // namespace

const void* identity_of(const Tensor& tensor) { return &peek(tensor); }

void mark_as_state(const Tensor& tensor) {
  std::atomic_ref(peek(tensor).is_state).store(true);  // threads may visit one module at once
}

bool is_trainable_or_frozen(const Tensor& tensor) {
  return peek(tensor).requires_grad || peek(tensor).frozen;
}

void mark_as_unclaimed(const Tensor& weight) {
  with_leaf(weight, [](Attachments& leaf) { leaf.unclaimed = true; });
}

void claim(const Tensor& tensor) {
  with_leaf(tensor, [](Attachments& leaf) { leaf.unclaimed = false; });
}

void note_reached(std::span<const std::shared_ptr<Entry>> reached) {
  std::vector<Attachments*> leaves;
  std::shared_ptr<std::vector<std::weak_ptr<Entry>>> unclaimed;
  const Peers* ranks = nullptr;
  for (const std::shared_ptr<Entry>& entry : reached) {
    Attachments& leaf = *leaves.emplace_back(entry->outputs[0].attachments.get());
    const std::scoped_lock lock(leaf.mutex);
    if (leaf.replicas > 0) ranks = leaf.peers;
    if (!leaf.unclaimed) continue;
    if (!unclaimed) unclaimed = std::make_shared<std::vector<std::weak_ptr<Entry>>>();
    unclaimed->emplace_back(entry);
  }
  const auto same_layers = [&](const auto& earlier) {
    return std::ranges::equal(*earlier, *unclaimed,
                              [](const auto& a, const auto& b) { return a.lock() == b.lock(); });
  };
  for (Attachments* leaf : leaves) {
    const std::scoped_lock lock(leaf->mutex);
    ++leaf->gradient_version;
    if (!leaf->grad.defined() && leaf->row_shares.empty()) leaf->reached_with.clear();
    if (unclaimed && !std::ranges::any_of(leaf->reached_with, same_layers))
      leaf->reached_with.push_back(unclaimed);
    if (ranks != nullptr) leaf->unsummed_over = ranks;
  }
}

std::string unclaimed_beside(const Tensor& leaf) {
  for (const auto& pass : with_leaf(leaf, [](Attachments& own) { return own.reached_with; })) {
    for (const std::weak_ptr<Entry>& other : *pass) {
      const std::shared_ptr<Entry> entry = other.lock();
      if (!entry) continue;
      const Output& weight = entry->outputs[0];
      const std::scoped_lock lock(weight.attachments->mutex);
      if (weight.attachments->unclaimed)
        return fmt::format("{} {}", weight.attachments->name, weight.shape);
    }
  }
  return "";
}

uint64_t gradient_version(const Tensor& leaf) {
  return with_leaf(leaf, [](Attachments& own) { return own.gradient_version; });
}

bool is_all_finite(const Tensor& floats) {
  // The sum is quick, and is finite unless an element is not or it overflows.
  return std::isfinite(raw::fold_to(raw::Fold::Sum, floats, {}).item()) ||
         all(isfinite(floats)).item<bool>();
}

void count_replicas(const Tensor& leaf, const Peers& peers, int change) {
  with_leaf(leaf, [&](Attachments& own) {
    own.replicas += change;
    own.peers = &peers;
  });
}

const Peers* unsummed_over(const Tensor& leaf) {
  return with_leaf(leaf, [](Attachments& own) { return own.unsummed_over; });
}

void mark_gradient_summed(const Tensor& leaf) {
  with_leaf(leaf, [](Attachments& own) { own.unsummed_over = nullptr; });
}

}  // namespace spool
