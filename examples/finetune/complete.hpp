#pragma once

#include "finetune/apply.hpp"
#include "finetune/train.hpp"

// Tuning and running a language model.
namespace finetune {

struct GenerateOptions : TextOptions {
  double temperature = 0;
  int64_t max_new_tokens = 128;
  int64_t seed = 0;
  int64_t threads = spool::get_num_threads();
};

void generate(const GenerateOptions& options);

/// `train --task complete`.
void tune_to_complete(TrainOptions& options);

}  // namespace finetune
