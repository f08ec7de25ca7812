#pragma once

#include <spool/autograd/runtime.hpp>
#include <string>
#include <vector>

namespace examples {

/// What `--precision` takes.
inline const std::vector<std::string> precision_names{"highest", "high", "medium"};

inline spool::Precision precision_named(const std::string& name) {
  using enum spool::Precision;
  return name == "medium" ? Medium : name == "high" ? High : Highest;
}

}  // namespace examples
