#pragma once

#include "spool/autograd/grad_mode.hpp"
#include "tape/entry.hpp"

namespace spool {

/// One run of backward.
struct Pass {
  /// Where gradients start, and their values there.
  std::vector<Edge> roots{};
  std::vector<Tensor> seeds{};
  /// Whose gradients to return. If there are none, gradients are added to the leaves instead.
  std::vector<Edge> targets{};
  /// Entries positioned before this can receive gradients, but are otherwise left alone.
  uint64_t floor = 0;
  bool retain_graph = false;
  bool create_graph = false;
};

/// Returns each target's gradient, which is undefined if the roots do not depend on that target.
std::vector<Tensor> run_backward(const Pass& pass);

}  // namespace spool
