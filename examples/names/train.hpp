#pragma once

#include "names/model.hpp"

namespace names {

struct TrainOptions {
  std::string data;
  std::string out = "names.safetensors";
  Sizes sizes;
  int64_t epochs = 6;
  int64_t batch_size = 32;
  double lr = 3e-3;
  int64_t seed = 0;
  int64_t threads = get_num_threads();
};

void train(const TrainOptions& options);

}  // namespace names
