// A gradient of which each rank holds a share, until all of them gather it.
#include <utility>

#include "leaves/attachments.hpp"
#include "parallel/shares.hpp"

namespace spool {

void set_split_gradient(const Tensor& leaf, const Tensor& gradient, const Peers& peers) {
  leaf.set_grad(gradient);
  Attachments& attachments = *leaf_attachments(leaf);
  const std::scoped_lock lock(attachments.mutex);
  attachments.split_grad = std::exchange(attachments.grad, {});
  attachments.peers = &peers;
}

GradientShare gradient_share(const Tensor& leaf) {
  if (Attachments* attachments = leaf_attachments(leaf)) {
    const std::scoped_lock lock(attachments->mutex);
    const bool nothing_added = !attachments->grad.defined() && attachments->row_shares.empty();
    if (attachments->split_grad.defined() && nothing_added)
      return {attachments->peers->share_of(attachments->split_grad), attachments->peers};
  }
  return {gathered_gradient(leaf)};
}

void gather_gradient(const Tensor& leaf) {
  Attachments* attachments = leaf_attachments(leaf);
  if (attachments == nullptr) return;
  std::unique_lock lock(attachments->mutex);
  Tensor whole = std::exchange(attachments->split_grad, {});
  lock.unlock();
  if (!whole.defined()) return;
  attachments->peers->gather(Peers::Contents::Gradient, {whole});
  add_to_grad(*attachments, std::move(whole));
}

}  // namespace spool
