#pragma once

#include <spool/autograd/tensor.hpp>

namespace examples {

struct PredictionStyle {
  int64_t top;
  bool json;
};

/// One line with a text and its likeliest labels, written at once, since another program may wait
/// for it. `noun` is the text's key in JSON.
void print_predictions(const char* noun, const std::string& text, const spool::Tensor& logits,
                       const std::vector<std::string>& labels, PredictionStyle style);

}  // namespace examples
