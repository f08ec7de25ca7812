#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {
class Peers;
}

namespace spool::optim {

namespace detail {
class Schedule;
}

/// Parameters in groups, each with its own settings, and the state kept for each parameter.
class Optimizer {
 public:
  /// Its schedules follow it.
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient. It throws, before any changes, if a gradient is
  /// not finite or is only this rank's, or if backward also reached a layer that nothing would
  /// train.
  void step();
  /// Unsets each parameter's gradient.
  void zero_grad();

  size_t group_count() const { return groups_.size(); }
  double lr(size_t group = 0) const;
  /// Sets every group's learning rate.
  void set_lr(double lr);
  void set_lr(size_t group, double lr);

  /// Each group's learning rate and settings, and each parameter's name, step count and state,
  /// whose elements it shares. A gradient that no step has used yet is state too.
  TensorDict state_dict() const;
  /// Throws if the settings or the names differ. State goes to the parameter of the same name,
  /// which `Module::parameters()` gave it. Parameters that names do not tell apart go by their
  /// order.
  void load_state_dict(const TensorDict& state);
  /// The same with no copy: later steps write to the tensors of `state`. It also unsets the
  /// gradients that `state` does not have.
  void adopt_state_dict(const TensorDict& state);

 protected:
  Optimizer() = default;

  /// One parameter's turn. `state` starts as zeros, and `step` counts from 1.
  struct Update {
    const Tensor& parameter;
    Tensor gradient;
    std::span<const Tensor> state;
    double lr;
    int64_t step;
    /// In a group that takes `Rows`, the rows that `gradient` is for.
    Tensor rows{};
    /// What a schedule has put in place of the group's momentum, or its first beta.
    std::optional<double> momentum{};

    /// State tensor `i`, or an undefined one if the group keeps fewer.
    Tensor operator[](size_t i) const { return i < state.size() ? state[i] : Tensor{}; }
  };

  /// What an update can be given: a whole parameter; any run of its elements, since it treats each
  /// alone; or the rows that a sparse embedding read.
  enum class Takes : uint8_t { Whole, Elements, Rows };

  /// `state_names` names the tensors to keep for each parameter. `settings` are the options that a
  /// saved state must agree with.
  void add_group(const std::vector<Tensor>& parameters, double lr,
                 std::vector<std::string> state_names, std::function<void(const Update&)> update,
                 Takes takes = Takes::Whole, std::map<std::string, std::string> settings = {});

 private:
  friend class detail::Schedule;

  struct Slot {
    Tensor parameter;
    std::string name;
    int64_t steps = 0;
    /// Tells whether the gradient has changed since the last step.
    uint64_t used_gradient = 0;
    std::vector<Tensor> state{};
    /// Set while only this rank's share of `state` is up to date.
    mutable const Peers* peers = nullptr;

    void gather_state() const;
  };
  struct Group {
    std::vector<Slot> slots;
    double lr;
    std::vector<std::string> state_names;
    std::function<void(const Update&)> update;
    Takes takes;
    std::map<std::string, std::string> settings;
    std::optional<double> momentum{};
  };

  /// What a schedule and its optimizer know of each other.
  struct Link {
    /// Wherever it moves.
    Optimizer* optimizer;
    /// Whether the schedule began by taking the rates to 0, and has yet to raise them.
    bool warming_up = false;
    /// Whether the schedule has been loaded since its last step.
    bool loaded = false;
    /// The rates that the schedule knows, if a load of the optimizer has replaced them.
    std::optional<std::vector<double>> displaced{};
  };

  std::shared_ptr<Link> link();
  std::vector<double> rates() const;
  TensorDict state_but_gradients() const;
  void load(const TensorDict& state, bool adopt);

  std::vector<Group> groups_;
  std::list<std::weak_ptr<Link>> links_;
  /// The rates that a load gave, until the next step.
  std::vector<double> loaded_rates_;
};

}  // namespace spool::optim
