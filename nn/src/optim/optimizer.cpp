#include "spool/optim/optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fused/sparse.hpp"
#include "optim/saved_state.hpp"
#include "parallel/shares.hpp"
#include "spool/autograd.hpp"

namespace spool::optim {
namespace {

double checked_rate(double lr) {
  require(lr >= 0 && std::isfinite(lr),
          "optimizer: the learning rate must be finite and not negative, got {}", lr);
  return lr;
}

}  // namespace

Optimizer::Optimizer(Optimizer&& other) noexcept { *this = std::move(other); }

Optimizer& Optimizer::operator=(Optimizer&& other) noexcept {
  if (this == &other) return *this;
  groups_ = std::move(other.groups_);
  warming_up_ = other.warming_up_;
  for (const auto& tracker : other.trackers_) {
    if (const auto place = tracker.lock()) *place = this;
  }
  trackers_.splice(trackers_.end(), other.trackers_);
  return *this;
}

std::shared_ptr<Optimizer*> Optimizer::track() {
  trackers_.remove_if([](const auto& tracker) { return tracker.expired(); });
  auto place = std::make_shared<Optimizer*>(this);
  trackers_.emplace_back(place);
  return place;
}

void Optimizer::add_group(const std::vector<Tensor>& parameters, double lr,
                          std::vector<std::string> state_names,
                          std::function<void(const Update&)> update, Takes takes) {
  require(!parameters.empty(),
          "optimizer: got no parameters; a module lists only those that its visit names");
  Group group{{}, checked_rate(lr), std::move(state_names), std::move(update), takes};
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
    group.slots.push_back({parameter, parameter.name()});
  }
  groups_.push_back(std::move(group));
}

void Optimizer::Slot::gather_state() const {
  if (peers != nullptr) std::exchange(peers, nullptr)->gather(Peers::Contents::State, state);
}

void Optimizer::step() {
  const NoGrad guard;
  std::vector<Tensor> split;  // the parameters of which each rank updates its share
  const Peers* peers = nullptr;
  for (Group& group : groups_) {
    for (Slot& slot : group.slots) {
      GradientShare gradient;
      Tensor rows;
      if (group.takes == Takes::Whole) gradient = {slot.parameter.grad()};
      if (group.takes == Takes::Elements) gradient = gradient_share(slot.parameter);
      if (group.takes == Takes::Rows) {
        const RowGradient read = row_gradient("SparseAdam", slot.parameter);
        gradient = {read.values};
        rows = read.rows;
      }
      if (!gradient.values.defined()) continue;
      while (slot.state.size() < group.state_names.size())
        slot.state.push_back(zeros_like(slot.parameter));
      for (const Tensor& state : slot.state) state.to_(slot.parameter.dtype());  // after Module::to

      if (gradient.peers == nullptr) {
        slot.gather_state();
        group.update({slot.parameter, gradient.values, slot.state, group.lr, ++slot.steps, rows});
        continue;
      }
      slot.peers = peers = gradient.peers;
      std::vector<Tensor> state;
      for (const Tensor& whole : slot.state) state.push_back(peers->share_of(whole));
      group.update(
          {peers->share_of(slot.parameter), gradient.values, state, group.lr, ++slot.steps});
      split.push_back(slot.parameter);
    }
  }
  if (peers != nullptr) peers->gather(Peers::Contents::Weights, split);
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
      slot.gather_state();
      if (!slot.name.empty()) state[state_key(index, "name")] = name_as_tensor(slot.name);
      state[state_key(index, "step")] = tensor(slot.steps);
      for (size_t i = 0; i < slot.state.size(); ++i)
        state[state_key(index, groups_[g].state_names[i])] = slot.state[i];
      ++index;
    }
  }
  return state;
}

void Optimizer::load_state_dict(const TensorDict& state) { load(state, false); }

void Optimizer::adopt_state_dict(const TensorDict& state) { load(state, true); }

std::vector<std::string> Optimizer::parameter_names() const {
  std::vector<std::string> names;
  for (const Group& group : groups_) {
    for (const Slot& slot : group.slots) names.push_back(slot.name);
  }
  return names;
}

void Optimizer::load(const TensorDict& state, bool adopt) {
  const TensorDict given = in_order_of(parameter_names(), state);
  // A parameter has state only once it has taken a step, so the counts say what to expect.
  Optimizer loaded;
  loaded.groups_ = groups_;
  size_t index = 0;
  for (Group& group : loaded.groups_) {
    for (Slot& slot : group.slots) {
      const auto steps = given.find(state_key(index++, "step"));
      slot.steps =
          steps != given.end() && steps->second.numel() == 1 ? steps->second.item<int64_t>() : 0;
      require(slot.steps >= 0, "load_state_dict: the optimizer's step count is {}", slot.steps);
      slot.peers = nullptr;
      slot.state.assign(slot.steps > 0 ? group.state_names.size() : 0, slot.parameter);
    }
  }
  check_state_dict("optimizer", loaded.state_dict(), given);

  index = 0;
  for (size_t g = 0; g < group_count(); ++g) {
    loaded.set_lr(g, given.at(fmt::format("groups.{}.lr", g)).item());
    for (Slot& slot : loaded.groups_[g].slots) {
      for (size_t i = 0; i < slot.state.size(); ++i) {
        const Tensor saved = given.at(state_key(index, groups_[g].state_names[i])).detach();
        slot.state[i] = adopt ? saved.to(slot.parameter.dtype()).contiguous()
                              : zeros_like(slot.parameter).copy_(saved);
      }
      ++index;
    }
  }
  groups_ = std::move(loaded.groups_);
}

}  // namespace spool::optim
