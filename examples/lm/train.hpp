#pragma once

#include "common/monitor.hpp"
#include "lm/model.hpp"

namespace lm {

struct TrainOptions {
  std::string text;
  double held_out = 0.1;
  int64_t pieces = 0;
  Design design;
  examples::TrainingOptions run{.out = "lm.safetensors", .epochs = 10, .lr = 5e-3};

  void add_to(examples::Command command);
  /// With the options of `run`, these are what a resumed run must share.
  data::Metadata settings(const Corpus& corpus) const;
};

void print_counts(const Corpus& corpus);
/// Saves the model and the report, and prints the score.
void finish(const TrainOptions& options, const LanguageModel& model, const Corpus& corpus,
            const examples::Monitor& monitor, double held_out_perplexity);

void train(TrainOptions& options);

}  // namespace lm
