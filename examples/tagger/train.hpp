#pragma once

#include "tagger/model.hpp"

namespace tagger {

struct TrainOptions {
  std::string train;
  std::string test;
  std::string out = "tagger.safetensors";
  Design design;
  int64_t epochs = 12;
  int64_t batch_size = 32;
  double lr = 5e-3;
  int64_t seed = 0;
  int64_t threads = get_num_threads();
};

void train(const TrainOptions& options);

}  // namespace tagger
