#pragma once

#include "common/training_options.hpp"
#include "tagger/model.hpp"

namespace tagger {

struct TrainOptions {
  std::string train;
  std::string test;
  examples::TaggedFiles files;
  Design design;
  examples::LabelOptions labels{};
  examples::TrainingOptions run{.out = "tagger.safetensors", .epochs = 12, .lr = 5e-3};
};

void train(TrainOptions& options);

}  // namespace tagger
