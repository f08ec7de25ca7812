#include "spool/autograd/state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace spool {

IncompatibleKeys check_state_dict(std::string_view owner, const TensorDict& own,
                                  const TensorDict& given, bool strict) {
  IncompatibleKeys keys;
  std::vector<std::string> misshapen;
  for (const auto& [name, tensor] : own) {
    const auto found = given.find(name);
    if (found == given.end()) {
      keys.missing_keys.push_back(name);
    } else if (const Tensor& other = found->second;
               other.shape() != tensor.shape() ||
               is_floating(other.dtype()) != is_floating(tensor.dtype())) {
      misshapen.push_back(fmt::format("{} (expected {} {}, got {} {})", name, tensor.dtype(),
                                      tensor.shape(), other.dtype(), other.shape()));
    }
  }
  for (const auto& [name, tensor] : given) {
    if (!own.contains(name)) keys.unexpected_keys.push_back(name);
  }

  std::string problems;
  const auto report = [&](const char* kind, const std::vector<std::string>& names) {
    if (!names.empty())
      problems += fmt::format("\n  {}: {}", kind,
                              detail::printable(fmt::to_string(fmt::join(names, ", "))));
  };
  if (strict) report("missing", keys.missing_keys);
  if (strict) report("unexpected", keys.unexpected_keys);
  report("misshapen", misshapen);
  require(problems.empty(),
          "load_state_dict: the state does not fit the {}, and nothing was loaded{}", owner,
          detail::Lines{problems});
  return keys;
}

}  // namespace spool
