#pragma once

#include "parallel/handover.hpp"
#include "tape/entry.hpp"

namespace spool {

/// One run of the reverse loop.
struct Pass {
  /// Starts a gradient at `output`. An undefined `seed` means 1.
  void add_root(const char* op, const Tensor& output, const Tensor& seed);

  std::vector<Edge> roots{};
  std::vector<Tensor> seeds{};
  /// Whose gradients to return. If there are none, gradients are added to the leaves instead.
  std::vector<Edge> targets{};
  /// Entries positioned before this can receive gradients, but are otherwise left alone.
  uint64_t floor = 0;
  bool retain_graph = false;
  bool create_graph = false;
  /// Leaves that are finished right after their last use, and not in their own turn at the end.
  std::span<const Handover> handovers{};
};

/// Returns each target's gradient, which is undefined if the roots do not depend on that target.
std::vector<Tensor> run_backward(Pass pass);

/// Adds `gradient` into `total`, which is undefined or has `shape`.
void accumulate(Tensor& total, Gradient gradient, const Dims& shape);

/// Adds a tensor's finished gradient to its `grad()`, if it keeps one, as every leaf does.
void add_to_grad(Attachments& attachments, Tensor gradient);

}  // namespace spool
