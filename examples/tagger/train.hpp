#pragma once

#include "common/training_options.hpp"
#include "tagger/model.hpp"

namespace tagger {

struct TrainOptions {
  std::string train;
  std::string test;
  examples::TaggedFiles files;
  Design design;
  examples::TrainingOptions run{.out = "tagger.safetensors", .epochs = 12, .lr = 5e-3};
};

void train(const TrainOptions& options);

}  // namespace tagger
