#pragma once

#include "spool/autograd/observer.hpp"
#include "tensor/modes.hpp"

namespace spool {

/// Tells each observer, from `first` on, of the engine's work.
struct detail::Observers {
  static void begin(Observer* first);
  static void forward(Observer* first, const ForwardStep& step);
  static void fusion(Observer* first, const FusionReport& report);
  static bool any_needs(Observer* first, Observer::Detail detail);
  /// Calls the derivative of the op that is number `index` on its tape, while this thread's watch.
  static Gradients differentiate(const autograd::Op& op, size_t index, const Backward& backward);
};
using detail::Observers;

/// Hides the thread's observers while it lives.
struct Unobserved {
  Observer* const hidden = std::exchange(modes.observers, nullptr);
  ~Unobserved() { modes.observers = hidden; }
};

}  // namespace spool
