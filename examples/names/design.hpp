#pragma once

#include <cstdint>
#include <string>

namespace names {

/// What the command line chooses about the model.
struct Design {
  std::string cell = "lstm";
  int64_t embedding = 64;
  int64_t hidden = 128;
  int64_t layers = 1;
  bool bidirectional = true;
  bool max_pool = true;
  double dropout = 0.5;
  double letter_dropout = 0.25;

  /// The number of features that the head sees.
  int64_t summary_size() const { return hidden * (bidirectional ? 2 : 1) * (max_pool ? 2 : 1); }
};

}  // namespace names
