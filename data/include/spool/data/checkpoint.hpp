#pragma once

#include "spool/data/safetensors.hpp"
#include "spool/nn/module.hpp"
#include "spool/optim/optimizer.hpp"

namespace spool::data {

template <class T>
concept Stateful = requires(T& object) { object.load_state_dict(object.state_dict()); };

namespace detail {

template <class T, class Base>
concept LoadsAs = std::derived_from<T, Base> &&
                  std::same_as<decltype(&T::load_state_dict), decltype(&Base::load_state_dict)>;

}  // namespace detail

/// One named part of a run. It borrows the object.
struct Part {
  /// A module, optimizer, schedule, loader or anything else with their two functions.
  template <Stateful T>
  Part(std::string part_name, T& object)
      : name(std::move(part_name)), get([&object] { return object.state_dict(); }) {
    if constexpr (detail::LoadsAs<T, optim::Optimizer>) {
      set = [&object](const TensorDict& state) { object.adopt_state_dict(state); };
      replaces = true;
    } else {
      set = [&object](const TensorDict& state) { object.load_state_dict(state); };
    }
    if constexpr (detail::LoadsAs<T, nn::Module>) module = &object;
  }
  /// Tensors of your own. A load replaces them with whatever was saved, which may be nothing.
  Part(std::string part_name, TensorDict& tensors)
      : name(std::move(part_name)),
        get([&tensors] { return tensors; }),
        set([&tensors](const TensorDict& state) { tensors = state; }),
        replaces(true) {}

  std::string name;
  std::function<TensorDict()> get;
  /// It may keep the tensors that it is given, and write to them.
  std::function<void(const TensorDict&)> set;
  /// Whether `set` takes new tensors, and so leaves its old ones as they were.
  bool replaces = false;
  /// Set for a module, whose weights a load reads in place.
  nn::Module* module = nullptr;
  /// If not, a load leaves this part alone when the file has none of its name.
  bool required = true;
};

/// Saves the parts and `current_generator()` in one file, through `write_file`. `settings` are
/// whatever else must be the same for the run to go on, such as options and a digest of the data.
void save_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

/// Restores these parts and `current_generator()`. If the settings differ from those saved, or a
/// part is not in the file or does not fit, it throws and nothing has changed. Weights are read
/// straight into their modules once every part has accepted its state; parts listed after a module
/// are then set again.
void load_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

}  // namespace spool::data
