#pragma once

#include "common/tagged_files.hpp"

// Running a tuned folder, whether spool or transformers wrote it.
namespace finetune {

struct TextOptions {
  std::string model;
  bool json = false;
  std::vector<std::string> texts;
};

void tokenize(const TextOptions& options);
void embed(const TextOptions& options);
void entities(const TextOptions& options);

struct PredictOptions : TextOptions {
  int64_t top = 3;
};

void predict(const PredictOptions& options);

struct TagOptions {
  std::string model;
  std::string file;
  examples::TaggedFiles files;
};

void tag(const TagOptions& options);

}  // namespace finetune
