#pragma once

#include "common/labelled_table.hpp"
#include "common/tagged_files.hpp"
#include "common/training_options.hpp"

namespace finetune {

/// The names of all the files that a model's folder may have.
std::vector<std::string> folder_files();

struct TrainOptions {
  std::string model;
  std::string task;
  std::string train;
  std::string test;
  examples::LabelledTable table{"text", "label"};
  examples::TaggedFiles files;
  examples::TrainingOptions run{.out = "", .epochs = 3, .lr = 2e-4, .out_files = folder_files()};
};

void train(const TrainOptions& options);

}  // namespace finetune
