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
  examples::LabelledTable table{"text", "label"};
  examples::TaggedFiles files;
  examples::LabelOptions labels{};
  /// A rate below 0 stands for the one that suits the model's size.
  examples::TrainingOptions run{
      .out = "", .epochs = 3, .lr = -1, .out_purpose = examples::Purpose::ModelFolder};
};

void train(TrainOptions& options);

}  // namespace finetune
