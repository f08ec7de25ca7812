#include "tape/audience.hpp"

#include <algorithm>

#include "spool/autograd/grad_mode.hpp"
#include "tape/thread_state.hpp"

namespace spool {
namespace {

/// Hides the thread's observers while it lives.
struct Unobserved {
  Observer* const hidden = std::exchange(observers, nullptr);
  ~Unobserved() { observers = hidden; }
};

}  // namespace

Observer::Observer() : next_(std::exchange(observers, this)) {}

Observer::~Observer() {
  Observer** link = &observers;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link == this) *link = next_;
}

void Audience::begin(Observer* first) {
  const Unobserved quiet;
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_begin();
}

void Audience::forward(Observer* first, const ForwardStep& step) {
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_forward(step);
}

void Audience::backward(Observer* first, const BackwardStep& step) {
  const NoGrad guard;
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_backward(step);
}

PassAudience::PassAudience(std::span<const Edge> roots) {
  if (observers == nullptr) return;
  for (const Stretch stretch(roots); const auto& [entry, entered] : stretch.stops) {
    if (!entry->is_leaf) positions_.push_back(entry->position);
  }
}

Gradients PassAudience::run_observed(const Entry& entry, const Backward& backward) const {
  const auto index = static_cast<size_t>(
      std::lower_bound(positions_.begin(), positions_.end(), entry.position) - positions_.begin());
  BackwardStep step{index, entry.name, {}, {}};
  for (size_t i = 0; i < entry.outputs.size(); ++i)
    step.incoming.push_back(backward.has_grad(i) ? backward.grad(i) : Tensor{});

  const Unobserved quiet;
  Audience::begin(quiet.hidden);
  Gradients results = entry.derivative(backward);
  for (size_t i = 0; i < results.size(); ++i)
    step.outgoing.push_back(backward.needs(i) ? results[i].values : Tensor{});
  Audience::backward(quiet.hidden, step);
  return results;
}

}  // namespace spool
