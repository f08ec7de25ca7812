// Backward: one reverse loop over the entries that the roots depend on.
#include "tape/backward.hpp"

#include "observers/observers.hpp"
#include "tape/plan.hpp"

namespace spool {
namespace {

/// Each input's share of the gradient; or none, if no gradient has reached this entry. It empties
/// the entry's `sums`, so a gradient that is passed straight on can then be added to in place.
Gradients differentiate(const Plan::Step& step, std::span<GradientSum> sums,
                        const size_t* destinations, bool create_graph) {
  const Entry& entry = *step.visit.entry();
  InlineVector<Tensor, 2> gradients;
  bool is_reached = false;
  for (GradientSum& sum : sums)
    is_reached = gradients.emplace_back(std::move(sum.total())).defined() || is_reached;
  if (!is_reached) return {};

  check_runnable(entry, create_graph);  // the plan checked too, but a hook may have written since
  InlineVector<uint8_t, 64> needed;
  for (size_t i = 0; i < entry.inputs.size(); ++i)
    needed.emplace_back(destinations[i] != Plan::nowhere);
  const bool retains_graph = !step.visit.is_last();
  // Though empty now, the sums still tell which of their elements had a share.
  const Backward backward(step.visit.entry(), gradients, needed, retains_graph, sums.data());
  Gradients shares = modes.observers == nullptr
                         ? entry.op->derivative(backward)
                         : Observers::differentiate(entry.op, step.number, backward);
  require(shares.size() == needed.size(), "{}: the derivative gave {} gradients for {} inputs",
          entry.name, shares.size(), needed.size());
  return shares;
}

}  // namespace

void run_backward(const Pass& pass) {
  const ModesScope scope({.grad_enabled = pass.create_graph, .observers = modes.observers});
  Plan plan(pass);
  std::vector<GradientSum> sums(plan.sum_count);
  for (size_t i = 0; i < pass.seeds.size(); ++i)
    pass.add(sums[plan.root_sums[i]], pass.seeds[i], pass.seeds[i].shape());

  for (; !plan.steps.empty(); plan.pop()) {
    const Plan::Step& step = plan.steps.back();
    const Entry& entry = *step.visit.entry();
    if (step.runs && !pass.retain_graph) require_unspent(step.visit.spend(), entry);

    // Whatever read this entry came after it, and so has added its share by now.
    const std::span<GradientSum> own(sums.data() + step.first_sum, entry.outputs.size());
    for (size_t i = 0; i < own.size(); ++i) pass.on_complete(step.visit.entry(), i, own[i]);
    if (!step.runs) continue;

    // The chain rule: the derivative turns the outputs' gradients into a share for each input.
    const size_t* const destinations = &plan.destinations[step.first_input];
    Gradients shares = differentiate(step, own, destinations, pass.create_graph);
    for (size_t i = 0; i < shares.size(); ++i) {
      if (destinations[i] == Plan::nowhere || !shares[i].values.defined()) continue;
      const Input& input = entry.inputs[i];
      check_share(entry.name, i, input.shape, input.dtype, shares[i]);
      pass.add(sums[destinations[i]], std::move(shares[i]), input.shape);
    }
  }
}

}  // namespace spool
