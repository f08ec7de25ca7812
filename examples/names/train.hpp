#pragma once

#include "common/training_options.hpp"
#include "names/corpus.hpp"
#include "names/model.hpp"

namespace names {

struct TrainOptions {
  DataOptions data;
  Sizes sizes;
  examples::TrainingOptions run{.out = "names.safetensors", .epochs = 6, .lr = 3e-3};

  void add_to(examples::Command command);
  /// `run.apply`, once it is sure that no output would become data.
  void apply(const examples::Team& team = examples::alone) const;
  /// With the options of `run`, these are what a resumed run must share.
  data::Metadata settings(const Split& split) const;
};

void train(const TrainOptions& options);

}  // namespace names
