#pragma once

#include "spool/autograd/tensor.hpp"

namespace spool {

/// The names that a load passed over.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// The check at the start of a `load_state_dict`. Throws in the name of `owner`, listing every key
/// of `given` that is misshapen and, if `strict`, every one that is missing or unexpected.
IncompatibleKeys check_state_dict(std::string_view owner, const TensorDict& own,
                                  const TensorDict& given, bool strict = true);

}  // namespace spool
