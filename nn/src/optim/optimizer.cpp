#include "spool/optim/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "spool/autograd.hpp"

namespace spool::optim {
namespace {

std::string state_key(size_t parameter, std::string_view name) {
  return fmt::format("state.{}.{}", parameter, name);
}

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
  require(group < group_count(), "optimizer: there is no group {} among {}", group, group_count());
  return groups_[group].lr;
}

void Optimizer::set_lr(double lr) {
  for (Group& group : groups_) group.lr = checked_rate(lr);
}

void Optimizer::set_lr(size_t group, double lr) {
  require(group < group_count(), "optimizer: there is no group {} among {}", group, group_count());
  groups_[group].lr = checked_rate(lr);
}

TensorDict Optimizer::state_dict() const {
  TensorDict state;
  size_t index = 0;
  for (size_t g = 0; g < group_count(); ++g) {
    state[fmt::format("groups.{}.lr", g)] = tensor(groups_[g].lr, DType::Float64);
    for (const Slot& slot : groups_[g].slots) {
      state[state_key(index, "step")] = tensor(slot.steps);
      for (size_t i = 0; i < slot.state.size(); ++i)
        state[state_key(index, groups_[g].state_names[i])] = slot.state[i];
      ++index;
    }
  }
  return state;
}

void Optimizer::load_state_dict(const TensorDict& state) {
  // A parameter has state only once it has taken a step, so the counts say what to expect.
  Optimizer loaded;
  loaded.groups_ = groups_;
  size_t index = 0;
  for (Group& group : loaded.groups_) {
    for (Slot& slot : group.slots) {
      const auto steps = state.find(state_key(index++, "step"));
      slot.steps =
          steps != state.end() && steps->second.numel() == 1 ? steps->second.item<int64_t>() : 0;
      require(slot.steps >= 0, "load_state_dict: the optimizer's step count is {}", slot.steps);
      slot.state.clear();
      while (slot.steps > 0 && slot.state.size() < group.state_names.size())
        slot.state.push_back(zeros_like(slot.parameter));
    }
  }
  const TensorDict own = loaded.state_dict();
  check_state_dict("optimizer", own, state);
  for (const auto& [name, tensor] : own) tensor.copy_(state.at(name).detach());
  for (size_t g = 0; g < group_count(); ++g)
    loaded.set_lr(g, own.at(fmt::format("groups.{}.lr", g)).item());
  groups_ = std::move(loaded.groups_);
}

}  // namespace spool::optim
