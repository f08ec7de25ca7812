#pragma once

#include "spool/data/safetensors.hpp"

namespace spool::data {

template <class T>
concept Stateful = requires(T& object) { object.load_state_dict(object.state_dict()); };

/// One named part of a run. It borrows the object.
struct Part {
  /// A module, optimizer, schedule, loader or anything else with their two functions.
  template <Stateful T>
  Part(std::string part_name, T& object)
      : name(std::move(part_name)),
        get([&object] { return object.state_dict(); }),
        set([&object](const TensorDict& state) { object.load_state_dict(state); }) {}
  /// Tensors of your own. A load replaces them with whatever was saved, which may be nothing.
  Part(std::string part_name, TensorDict& tensors)
      : name(std::move(part_name)),
        get([&tensors] { return tensors; }),
        set([&tensors](const TensorDict& state) { tensors = state; }) {}

  std::string name;
  std::function<TensorDict()> get;
  std::function<void(const TensorDict&)> set;
};

/// Saves the parts and `current_generator()` in one file, through `write_file`. `settings` are
/// whatever else must be the same for the run to go on, such as options and a digest of the data.
void save_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

/// Restores these parts and `current_generator()`. If the settings differ from those saved, or a
/// part does not fit, it throws and nothing has changed.
void load_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

}  // namespace spool::data
