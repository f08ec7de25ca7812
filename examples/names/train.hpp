#pragma once

#include <optional>

#include "common/training_options.hpp"
#include "names/corpus.hpp"
#include "names/model.hpp"

namespace names {

class TrainOptions {
 public:
  DataOptions data;
  Design design;
  examples::TrainingOptions run{
      .out = "names.safetensors", .epochs = 9, .lr = 6e-3, .batch_size = 64};
  double weight_decay = 0.1;
  double balance = 0.2;

  void add_to(examples::Command command);
  /// `run.apply`, once it is sure that no output would become data. A run that began under the
  /// first defaults gets them back.
  void apply(const examples::Team& team = examples::alone);
  /// With the options of `run`, these are what a resumed run must share.
  data::Metadata settings(const Split& split) const;
  /// What `balance` takes from each language's logit. The commoner it is, the more it loses.
  Tensor handicap(const Split& split) const;

 private:
  std::optional<examples::Command> command_;
  bool has_first_defaults_ = false;
};

void train(TrainOptions& options);

}  // namespace names
