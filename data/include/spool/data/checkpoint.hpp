#pragma once

#include "spool/data/safetensors.hpp"
#include "spool/nn/module.hpp"
#include "spool/optim/optimizer.hpp"

namespace spool::data {

template <class T>
concept Stateful = requires(T& object) { object.load_state_dict(object.state_dict()); };

namespace detail {

/// A part's `set`. Its type tells a load which parts it can restore without a copy.
template <class T>
struct SetState {
  void operator()(const TensorDict& state) const {
    if constexpr (std::same_as<T, TensorDict>) {
      *object = state;
    } else {
      object->load_state_dict(state);
    }
  }
  T* object;
};

template <class T, class Base>
concept LoadsAs = std::derived_from<T, Base> &&
                  std::same_as<decltype(&T::load_state_dict), decltype(&Base::load_state_dict)>;

/// Module or Optimizer if `T` has their `load_state_dict`, and else `T`.
template <class T>
using LoadedAs =
    std::conditional_t<LoadsAs<T, nn::Module>, nn::Module,
                       std::conditional_t<LoadsAs<T, optim::Optimizer>, optim::Optimizer, T>>;

}  // namespace detail

/// One named part of a run. It borrows the object.
struct Part {
  /// A module, optimizer, schedule, loader or anything else with their two functions.
  template <Stateful T>
  Part(std::string part_name, T& object)
      : name(std::move(part_name)),
        get([&object] { return object.state_dict(); }),
        set(detail::SetState<detail::LoadedAs<T>>{&object}) {}
  /// Tensors of your own. A load replaces them with whatever was saved, which may be nothing.
  Part(std::string part_name, TensorDict& tensors)
      : name(std::move(part_name)),
        get([&tensors] { return tensors; }),
        set(detail::SetState<TensorDict>{&tensors}) {}

  /// `set` for tensors that nothing else will use, which an optimizer keeps instead of copying.
  void adopt(const TensorDict& state) const;

  std::string name;
  std::function<TensorDict()> get;
  std::function<void(const TensorDict&)> set;
};

/// Saves the parts and `current_generator()` in one file, through `write_file`. `settings` are
/// whatever else must be the same for the run to go on, such as options and a digest of the data.
void save_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

/// Restores these parts and `current_generator()`. If the settings differ from those saved, or a
/// part does not fit, it throws and nothing has changed. Weights are read straight into their
/// modules once every part has accepted its state; parts listed after a module are then set again.
void load_checkpoint(const std::filesystem::path& path, const std::vector<Part>& parts,
                     const Metadata& settings = {});

}  // namespace spool::data
