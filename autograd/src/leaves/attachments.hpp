#pragma once

#include <map>
#include <mutex>
#include <string>

#include "tape/backward.hpp"

namespace spool {

class Peers;

/// What a leaf has, and any other tensor that users attach something to. Threads share a leaf's.
struct Attachments {
  ~Attachments();

  std::mutex mutex;
  bool keeps_grad = false;
  Tensor grad;
  std::map<uint64_t, std::function<Tensor(const Tensor&)>> hooks;
  std::string name;
  /// For a sparse embedding, whose gradient is `grad` plus these shares: see rows.cpp.
  bool keeps_rows = false;
  bool has_whole_share = false;
  Gradients row_shares;
  uint64_t spread_version = 0;
  /// More of the gradient, of which each rank holds only its share: see split.cpp.
  Tensor split_grad;
  const Peers* peers = nullptr;

  /// What an optimizer checks before it steps: see training.cpp.
  uint64_t gradient_version = 0;
  bool unclaimed = false;
  std::vector<std::shared_ptr<const std::vector<std::weak_ptr<Entry>>>> reached_with;
  int replicas = 0;
  const Peers* unsummed_over = nullptr;
};

/// Null unless the tensor is a leaf that has been trainable.
inline Attachments* leaf_attachments(const Tensor& tensor) {
  const std::shared_ptr<Entry>& entry = impl(tensor).history.entry;
  return entry && entry->is_leaf ? entry->outputs[0].attachments.get() : nullptr;
}

void run_hooks(Attachments& attachments, GradientSum& sum);

/// Adds a tensor's finished gradient to its `grad()`, if it keeps one, as every leaf does.
void add_to_grad(Attachments& attachments, Tensor gradient);

/// Gives a sparse embedding the sum as it is, if that is all rows. Returns whether it did.
bool add_rows_to_grad(Attachments& attachments, GradientSum& sum);

/// Adds the rows that are waiting into `attachments.grad`. The caller holds its mutex.
void spread_rows(Attachments& attachments, const Tensor& table);

/// Tells each leaf that a pass adds to its `grad()`, and to which others'.
void note_reached(std::span<const std::shared_ptr<Entry>> reached);

/// `output.backward()`. The leaves in `early` get their gradients as soon as those are complete,
/// and then their function is called.
void backward_into_leaves(const Tensor& output, const Tensor& seed, bool retain_graph,
                          const std::map<const Entry*, std::function<void()>>& early = {});

}  // namespace spool
