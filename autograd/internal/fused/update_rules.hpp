#pragma once

#include <cstdint>

// The settings of one optimizer step, with PyTorch's meanings. `step` counts from 1.
namespace spool {

struct SgdRule {
  double lr;
  double momentum;
  double dampening;
  double weight_decay;
  bool nesterov;
  int64_t step;
};

struct AdamRule {
  double lr;
  double beta1;
  double beta2;
  double eps;
  double weight_decay;
  /// Whether the decay shrinks the weights directly, as in AdamW, or joins the gradient.
  bool decoupled;
  int64_t step;
};

struct RmspropRule {
  double lr;
  double alpha;
  double eps;
  double weight_decay;
  double momentum;
};

}  // namespace spool
