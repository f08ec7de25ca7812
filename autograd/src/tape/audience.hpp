#pragma once

#include "spool/autograd/observer.hpp"
#include "tape/entry.hpp"

// How observers hear of the tape's work. With none, this costs one test of a pointer.
namespace spool {

struct Audience {
  static void begin(Observer* first);
  static void forward(Observer* first, const ForwardStep& step);
  static void backward(Observer* first, const BackwardStep& step);
};

/// The observers of one backward pass.
class PassAudience {
 public:
  explicit PassAudience(std::span<const Edge> roots);

  /// Calls the entry's derivative.
  Gradients run(const Entry& entry, const Backward& backward) const {
    return positions_.empty() ? entry.derivative(backward) : run_observed(entry, backward);
  }

 private:
  Gradients run_observed(const Entry& entry, const Backward& backward) const;

  /// Of every op on the roots' tape, if anyone is watching.
  std::vector<uint64_t> positions_;
};

}  // namespace spool
