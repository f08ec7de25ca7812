#pragma once

#include <cstdint>
#include <string>
#include <vector>

// docs/performance.md describes each of these.
namespace bench {

struct Options {
  /// A Python that has torch and safetensors, and one that has onnxruntime and onnx.
  std::string python = "python3";
  std::string onnx_python;
  std::string data;
  std::string model;
  int64_t threads = 1;
  int64_t rounds = 9;
  std::vector<std::string> workloads;
};

void training(const Options& options);
void own_code(const Options& options);
void llama(const Options& options);
void ops(const Options& options);
void layers(const Options& options);
void bert(const Options& options);
void pretrained_llama(const Options& options);
/// What that runs in a fresh process for each peak.
void serve_llama_peak(const Options& options);
void vocabulary_size(const Options& options);
void tape_overhead(const Options& options);
void inference(const Options& options);
void growth(const Options& options);
void peak_memory(const Options& options);
void sharing(const Options& options);

/// What `peak_memory` and `sharing` run in a fresh process: it answers "memory NAME" and "time
/// NAME".
void serve(const Options& options);

/// The table of `growth` that has each work at two sizes, and what it runs in a fresh process.
void tenfold(const Options& options);
void serve_cost(const Options& options);

/// The table that `growth` ends with, and what it runs in a fresh process for each peak.
void costs();
void serve_peak(const Options& options);

}  // namespace bench
