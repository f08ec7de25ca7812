#pragma once

#include <functional>

#include "shares/sum.hpp"
#include "tape/history.hpp"

namespace spool {

/// What one run of the reverse loop is asked to do.
struct Pass {
  /// Starts a gradient at `output`. An undefined `seed` means 1.
  void add_root(const char* op, const Tensor& output, const Tensor& seed);

  /// Where the gradient starts, and its value at each of those.
  std::vector<Edge> roots{};
  std::vector<Tensor> seeds{};
  /// Whose gradients are wanted. If there are none, all are.
  std::vector<Edge> targets{};
  /// No entry at this position or before it runs, so the tape is not searched beyond those.
  uint64_t floor = 0;
  bool retain_graph = false;
  /// Whether the derivatives are themselves recorded.
  bool create_graph = false;

  /// The tape's one hook: the gradient of this output is complete. It is called for each output of
  /// each entry, before that entry's derivative runs, and it may change the gradient or take it.
  std::function<void(const std::shared_ptr<Entry>&, size_t output, GradientSum&)> on_complete{};
  /// How a share is added to a sum. Under `create_graph`, `grad()` puts one here that records.
  void (*add)(GradientSum&, Gradient&&, const Dims&) = [](GradientSum& sum, Gradient&& share,
                                                          const Dims& shape) {
    sum.add(std::move(share), shape);
  };
};

void run_backward(const Pass& pass);

/// @name What a pass refuses (checks.cpp)
/// @{
/// Throws unless the entry's derivative can run: what it saved must be as it was, and under
/// `create_graph` it must be one that can be recorded.
void check_runnable(const Entry& entry, bool create_graph);
void require_unspent(bool unspent, const Entry& entry);
/// @}

}  // namespace spool
