#pragma once

#include <optional>
#include <spool/autograd/tensor.hpp>

namespace examples {

/// Prints one line for each text that it is given, at once, since another program may wait for it.
struct PredictionPrinter {
  /// The text and its likeliest labels. `truncated` says whether the model read only its start.
  void print(const std::string& text, const spool::Tensor& logits,
             std::optional<bool> truncated = {}) const;
  /// For a text that gives the model nothing to go by. A blank one needs no reason.
  void print_no_guess(const std::string& text, const std::string& reason) const;

  /// The text's key in JSON.
  const char* noun;
  std::vector<std::string> labels;
  int64_t top;
  bool json;
};

}  // namespace examples
