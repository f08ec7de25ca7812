#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace names {

struct PredictOptions {
  std::string model;
  int64_t top = 3;
  bool json = false;
  /// If there are none, each line of standard input is a name.
  std::vector<std::string> names;
};

void predict(const PredictOptions& options);

}  // namespace names
