#pragma once

#include "common/labelled_table.hpp"
#include "common/tagged_files.hpp"
#include "common/training_options.hpp"

namespace finetune {

struct TrainOptions {
  std::string model;
  std::string task;
  std::string train;
  std::string test;
  /// These two are only for `complete`. A rank of 0 stands for the default.
  int64_t lora = 0;
  std::string weights;
  examples::LabelledTable table{"text", "label"};
  examples::TaggedFiles files;
  examples::LabelOptions labels{};
  /// A rate below 0 and a batch size of 0 stand for those that suit the task and the model.
  examples::TrainingOptions run{.out = "",
                                .epochs = 3,
                                .lr = -1,
                                .batch_size = 0,
                                .out_purpose = examples::Purpose::ModelFolder};
};

void train(TrainOptions& options);

}  // namespace finetune
