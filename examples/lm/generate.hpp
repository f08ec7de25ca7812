#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lm {

struct GenerateOptions {
  std::string model;
  std::vector<std::string> prompts;
  double temperature = 1;
  int64_t top_k = 0;
  double top_p = 1;
  /// 0 samples, and does not search.
  int64_t beams = 0;
  int64_t count = 1;
  int64_t max_length = 200;
  int64_t seed = 0;
  bool json = false;
};

/// Prints `count` lines that start with each prompt, or with nothing if there is none.
void generate(const GenerateOptions& options);

}  // namespace lm
