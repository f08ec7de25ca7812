#include "spool/optim/optimizer.hpp"

#include <cmath>
#include <unordered_set>
#include <utility>

#include "parallel/shares.hpp"
#include "spool/autograd.hpp"
#include "training/leaves.hpp"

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
  loaded_rates_ = std::move(other.loaded_rates_);
  for (const auto& weak : other.links_) {
    if (const auto link = weak.lock()) link->optimizer = this;
  }
  links_.splice(links_.end(), other.links_);
  return *this;
}

std::shared_ptr<Optimizer::Link> Optimizer::link() {
  links_.remove_if([](const auto& link) { return link.expired(); });
  auto made = std::make_shared<Link>(Link{this});
  links_.emplace_back(made);
  return made;
}

std::vector<double> Optimizer::rates() const {
  std::vector<double> rates;
  for (const Group& group : groups_) rates.push_back(group.lr);
  return rates;
}

void Optimizer::add_group(const std::vector<Tensor>& parameters, double lr,
                          std::vector<std::string> state_names,
                          std::function<void(const Update&)> update, Takes takes,
                          std::map<std::string, std::string> settings) {
  require(!parameters.empty(),
          "optimizer: got no parameters; a module lists only those that its visit names");
  Group group{{},    checked_rate(lr),   std::move(state_names), std::move(update),
              takes, std::move(settings)};
  std::unordered_set<const void*> held;
  for (const Group& other : groups_) {
    for (const Slot& slot : other.slots) held.insert(identity_of(slot.parameter));
  }
  for (const Tensor& parameter : parameters) {
    require(parameter.is_leaf(),
            "optimizer: parameter {} is the result of an op; call requires_grad_() last",
            group.slots.size());
    require(held.insert(identity_of(parameter)).second,
            "optimizer: parameter {}, of shape {}, is given twice", group.slots.size(),
            parameter.shape());
    group.slots.push_back({parameter, parameter.name()});
    claim(parameter);
  }
  groups_.push_back(std::move(group));
}

void Optimizer::Slot::gather_state() const {
  if (peers != nullptr) std::exchange(peers, nullptr)->gather(Peers::Contents::State, state);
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

}  // namespace spool::optim
