// An optimizer's step, and what it refuses before any weight changes.
#include <algorithm>

#include "fused/sparse.hpp"
#include "parallel/shares.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/module.hpp"
#include "spool/optim/optimizer.hpp"
#include "training/leaves.hpp"

namespace spool::optim {
namespace {

/// A parameter's gradient, in the form that its update takes.
struct Due {
  Tensor parameter;
  GradientShare gradient;
  Tensor rows;
};

std::string described(const Tensor& parameter) {
  const std::string name = parameter.name();
  return fmt::format("{} {}", name.empty() ? "a parameter of shape" : name, parameter.shape());
}

void refuse_forgotten_layer(const Tensor& parameter) {
  if (unclaimed_beside(parameter).empty()) return;
  // Its model may name it, in a visit that nobody has had reason to call.
  nn::detail::Members::visit_holders_of(parameter);
  const std::string forgotten = unclaimed_beside(parameter);
  require(forgotten.empty(),
          "step: backward reached a layer's {}, which no optimizer holds and no visit names, so it "
          "would be neither trained nor saved. Name the layer in its module's visit, or freeze it "
          "with requires_grad_(false)",
          forgotten);
}

void refuse_non_finite(const std::vector<Due>& due) {
  const auto bad =
      std::ranges::find_if_not(due, [](const Due& d) { return is_all_finite(d.gradient.values); });
  bool refused = bad != due.end();
  const auto split =
      std::ranges::find_if(due, [](const Due& d) { return d.gradient.peers != nullptr; });
  if (split != due.end())
    refused = std::ranges::max(split->gradient.peers->collect(refused ? 1 : 0)) > 0;
  if (!refused) return;
  fail(
      "step: the gradient of {} holds NaN or an infinity, and no weight has changed. Lower the "
      "learning rate, find the cause with DetectAnomaly, or skip the step if clip_grad_norm_ "
      "gives a norm that is not finite",
      bad != due.end() ? described(bad->parameter) : "another rank's share of a parameter");
}

/// A plain backward pass is right under MPI only if it gave every rank the same gradient, as a
/// penalty on the weights does, or if the user has summed it.
void refuse_parting_ranks(const std::vector<Due>& due) {
  const Peers* ranks = nullptr;
  size_t digest = 0;
  for (const auto& [parameter, gradient, rows] : due) {
    if (unsummed_over(parameter) == nullptr) continue;
    ranks = unsummed_over(parameter);
    for (const Tensor& part : {gradient.values, rows}) {
      if (!part.defined()) continue;
      const Values<double> values = part.to(DType::Float64).values<double>();
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                   values.size_bytes());
      digest = 31 * digest + std::hash<std::string_view>()(bytes);
    }
  }
  if (ranks == nullptr) return;
  const auto [least, most] = std::ranges::minmax(ranks->collect(static_cast<double>(digest)));
  require(least == most,
          "step: the ranks have not summed their gradients, so their weights would part. Use "
          "DataParallel::backward, or all_reduce_gradients() after your own passes. Put a tensor "
          "that is outside its module into it, or call world.all_reduce on its grad()");
}

}  // namespace

void Optimizer::step() {
  const NoGrad guard;
  std::vector<Due> due;
  std::vector<std::pair<const Group*, Slot*>> owners;
  for (Group& group : groups_) {
    for (Slot& slot : group.slots) {
      if (!is_trainable_or_frozen(slot.parameter)) {
        fail(
            "step: {} would never train; call requires_grad_() on it, or requires_grad_(false) to "
            "freeze it",
            described(slot.parameter));
      }
      Due next{slot.parameter, {}, {}};
      if (group.takes == Takes::Whole) next.gradient = {gathered_gradient(slot.parameter)};
      if (group.takes == Takes::Elements) next.gradient = gradient_share(slot.parameter);
      if (group.takes == Takes::Rows) {
        const RowGradient read = row_gradient("SparseAdam", slot.parameter);
        next.gradient = {read.values};
        next.rows = read.rows;
      }
      if (!next.gradient.values.defined()) continue;
      refuse_forgotten_layer(slot.parameter);
      due.push_back(std::move(next));
      owners.emplace_back(&group, &slot);
    }
  }
  refuse_parting_ranks(due);
  refuse_non_finite(due);

  loaded_rates_.clear();
  std::vector<Tensor> split;  // the parameters of which each rank updates its share
  const Peers* peers = nullptr;
  for (size_t i = 0; const auto& [parameter, gradient, rows] : due) {
    const auto [group, slot] = owners[i++];
    slot->used_gradient = gradient_version(parameter);
    while (slot->state.size() < group->state_names.size())
      slot->state.push_back(zeros_like(parameter));
    for (const Tensor& state : slot->state) state.to_(parameter.dtype());  // after Module::to
    if (gradient.peers == nullptr) {
      slot->gather_state();
      group->update({parameter, gradient.values, slot->state, group->lr, ++slot->steps, rows,
                     group->momentum});
      continue;
    }
    slot->peers = peers = gradient.peers;
    std::vector<Tensor> state;
    for (const Tensor& whole : slot->state) state.push_back(peers->share_of(whole));
    group->update({peers->share_of(parameter),
                   gradient.values,
                   state,
                   group->lr,
                   ++slot->steps,
                   {},
                   group->momentum});
    split.push_back(parameter);
  }
  if (peers != nullptr) peers->gather(Peers::Contents::Weights, split);
}

}  // namespace spool::optim
