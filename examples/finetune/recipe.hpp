#pragma once

#include <spool/data.hpp>

#include "common/digest.hpp"
#include "finetune/train.hpp"

// What the tasks' training has in common.
namespace finetune {

using namespace spool;

/// The ids, and one label, or one for each piece.
using Sample = std::pair<Tensor, Tensor>;
inline constexpr int64_t no_label = -100;

struct Defaults {
  int64_t batch_size;
  double lr;
};

/// Claims the outputs. What the command line leaves out is as in the checkpoint, or else as given
/// here.
void begin_run(TrainOptions& options, const Defaults& defaults);

std::string digest_of(const std::vector<std::string>& labels, const std::vector<Sample>& train,
                      const std::vector<Sample>& test);

/// AdamW with clipped gradients, at a rate that climbs for a tenth of the run and then falls to 0.
struct Descent {
  Descent(std::vector<Tensor> trained, const examples::TrainingOptions& run,
          int64_t steps_per_epoch);
  /// Returns the loss's value.
  double step(const Tensor& loss);

  std::vector<Tensor> parameters;
  optim::AdamW optimizer;
  optim::LambdaLR schedule;
};

}  // namespace finetune
