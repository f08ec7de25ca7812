#include "spool/optim/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "spool/autograd.hpp"

namespace spool::optim {
namespace {

double checked_rate(double lr) {
  require(lr >= 0 && std::isfinite(lr),
          "optimizer: the learning rate must be finite and not negative, got {}", lr);
  return lr;
}

}  // namespace

void Optimizer::add_group(const std::vector<Tensor>& parameters, double lr,
                          std::vector<std::string> state_names,
                          std::function<void(const Update&)> update) {
  require(!parameters.empty(),
          "optimizer: got no parameters; a module lists only those that its visit names");
  Group group{{}, checked_rate(lr), std::move(state_names), std::move(update)};
  for (const Tensor& parameter : parameters) {
    const auto holds_it = [&](const Group& g) {
      return std::any_of(g.slots.begin(), g.slots.end(),
                         [&](const Slot& slot) { return slot.parameter.is(parameter); });
    };
    require(parameter.is_leaf(),
            "optimizer: parameter {} is the result of an op; call requires_grad_() last",
            group.slots.size());
    require(!holds_it(group) && std::none_of(groups_.begin(), groups_.end(), holds_it),
            "optimizer: parameter {}, of shape {}, is given twice", group.slots.size(),
            parameter.shape());
    group.slots.push_back({parameter});
  }
  groups_.push_back(std::move(group));
}

void Optimizer::step() {
  const NoGrad guard;
  for (Group& group : groups_) {
    for (Slot& slot : group.slots) {
      Tensor gradient = slot.parameter.grad();
      if (!gradient.defined()) continue;
      while (slot.state.size() < group.state_names.size())
        slot.state.push_back(zeros_like(slot.parameter));
      for (const Tensor& state : slot.state) state.to_(slot.parameter.dtype());  // after Module::to
      group.update({slot.parameter, std::move(gradient), slot.state, group.lr, ++slot.steps});
    }
  }
}

void Optimizer::zero_grad() {
  for (Group& group : groups_) {
    for (const Slot& slot : group.slots) slot.parameter.set_grad({});
  }
}

double Optimizer::lr(size_t group) const {
  require(group < groups(), "optimizer: there is no group {} among {}", group, groups());
  return groups_[group].lr;
}

void Optimizer::set_lr(double lr) {
  for (Group& group : groups_) group.lr = checked_rate(lr);
}

void Optimizer::set_lr(size_t group, double lr) {
  require(group < groups(), "optimizer: there is no group {} among {}", group, groups());
  groups_[group].lr = checked_rate(lr);
}

}  // namespace spool::optim
