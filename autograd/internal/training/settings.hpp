#pragma once

#include "spool/autograd/tensor.hpp"

// The options that a state was saved under. A state dict holds only tensors, so text is stored as
// its bytes.
namespace spool {

using Settings = std::map<std::string, std::string>;

/// `setting("eps", 1e-8)`, as an element of Settings.
template <class T>
Settings::value_type setting(const char* name, const T& value) {
  return {name, fmt::format("{}", value)};
}

Tensor text_as_tensor(std::string_view text);
std::string text_in(const Tensor& bytes);

/// The entry "settings" of a state dict.
Tensor settings_as_tensor(const Settings& settings);

/// A line for each setting that differs, such as "\n  momentum was 0.9, and is now 0.1".
std::string differences_between(Settings saved, Settings now);

/// Throws in the name of `owner` if `given` was saved under other settings than `own`. Returns
/// `given` with the settings of `own`, since a state that has none is taken on trust.
TensorDict under_settings_of(std::string_view owner, const TensorDict& own, TensorDict given);

}  // namespace spool
