#pragma once

#include "common/tagged_files.hpp"

// Running a tuned folder, whether spool or transformers wrote it.
namespace finetune {

struct PredictOptions {
  std::string model;
  int64_t top = 3;
  bool json = false;
  std::vector<std::string> texts;
};

void predict(const PredictOptions& options);

struct TagOptions {
  std::string model;
  std::string file;
  examples::TaggedFiles files;
};

void tag(const TagOptions& options);

}  // namespace finetune
