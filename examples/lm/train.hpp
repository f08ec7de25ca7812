#pragma once

#include "common/training_options.hpp"
#include "lm/model.hpp"

namespace lm {

struct TrainOptions {
  std::string text;
  double held_out = 0.1;
  Design design;
  examples::TrainingOptions run{.out = "lm.safetensors", .epochs = 10, .lr = 5e-3};
};

void train(const TrainOptions& options);

}  // namespace lm
