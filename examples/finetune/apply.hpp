#pragma once

#include <spool/nn/frozen.hpp>

#include "common/tagged_files.hpp"

// Running a tuned folder, whether spool or transformers wrote it.
namespace finetune {

/// What `--weights` takes, in the order of `nn::Weights`. With none, the folder decides.
inline const std::vector<std::string> weights_names{"float32", "bfloat16", "int8"};
std::optional<spool::nn::Weights> weights_named(const std::string& name);

struct TextOptions {
  std::string model;
  std::string weights;
  bool json = false;
  std::vector<std::string> texts;
};

/// Calls `answer` on each text, or with none, on each line of standard input.
void for_each_text(const TextOptions& options,
                   const std::function<void(const std::string&)>& answer);
/// At once, since another program may wait for it.
void print_line(const std::string& line);

void tokenize(const TextOptions& options);
void embed(const TextOptions& options);
void entities(const TextOptions& options);

struct PredictOptions : TextOptions {
  int64_t top = 3;
};

void predict(const PredictOptions& options);

struct TagOptions {
  std::string model;
  std::string weights;
  std::string file;
  examples::TaggedFiles files;
};

void tag(const TagOptions& options);

}  // namespace finetune
