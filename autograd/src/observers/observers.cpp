// How observers hear of the tape's work. With none, this costs the tape one test of a pointer.
#include "observers/observers.hpp"

#include "shares/sum.hpp"
#include "spool/autograd/grad_mode.hpp"
#include "tensor/impl.hpp"

namespace spool {
namespace {

uint64_t writes_to(const BackwardStep& step) {
  uint64_t total = 0;
  const auto count = [&](const Tensor& x) {
    total += x.defined() ? impl(x).storage->version.load() : 0;
  };
  for (const Tensor& gradient : step.incoming) count(gradient);
  for (const Gradient& share : step.shares) count(share.values);
  return total;
}

}  // namespace

Observer::Observer() : next_(std::exchange(modes.observers, this)) {}

Observer::~Observer() {
  Observer** link = &modes.observers;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link == this) *link = next_;
}

void detail::Observers::begin(Observer* first) {
  const Unobserved quiet;
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_begin();
}

void detail::Observers::forward(Observer* first, const ForwardStep& step) {
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_forward(step);
}

void detail::Observers::fusion(Observer* first, const FusionReport& report) {
  for (Observer* observer = first; observer != nullptr; observer = observer->next_)
    observer->on_fusion(report);
}

bool detail::Observers::any_needs(Observer* first, Observer::Detail detail) {
  while (first != nullptr && first->detail() < detail) first = first->next_;
  return first != nullptr;
}

Gradients detail::Observers::differentiate(const autograd::Op& op, size_t index,
                                           const Backward& backward) {
  BackwardStep step{index, op->name(), {}, {}};
  for (size_t i = 0; i < backward.gradients().size(); ++i)
    step.incoming.push_back(backward.has_grad(i) ? backward.grad(i) : Tensor{});

  const Unobserved quiet;
  begin(quiet.hidden);
  std::vector<std::unique_ptr<Observer>> inside;
  if (is_grad_enabled()) {
    for (Observer* observer = quiet.hidden; observer != nullptr; observer = observer->next_)
      inside.push_back(observer->observe_derivative());
  }
  Gradients shares = op->derivative(backward);
  inside.clear();
  const bool needs_whole = any_needs(quiet.hidden, Observer::Detail::Gradients);
  for (size_t i = 0; i < shares.size(); ++i) {
    if (needs_whole && shares[i].extent == Gradient::Extent::Product)
      shares[i] = whole_of(shares[i], {shares[i].values.size(-1), shares[i].factor.size(-1)});
    step.shares.push_back(backward.needs(i) ? shares[i] : Gradient{});
  }
  const uint64_t writes = writes_to(step);
  const NoGrad guard;
  for (Observer* observer = quiet.hidden; observer != nullptr; observer = observer->next_)
    observer->on_backward(step);
  require(writes_to(step) == writes,
          "backward: an observer wrote to a gradient of {}, which others may share; to change a "
          "gradient, use register_hook",
          op->name());
  return shares;
}

}  // namespace spool
