#pragma once

#include "spool/optim/optimizer.hpp"

// A schedule borrows its optimizer, and sets each group's learning rate from the one that the group
// had when the schedule first saw it.
namespace spool::optim {

/// Any schedule that is a function of the number of steps taken.
class LRScheduler {
 public:
  /// `rate(base, steps)` is the learning rate after `steps` calls of `step()`.
  LRScheduler(Optimizer& optimizer, std::function<double(double base, int64_t steps)> rate);

  void step();
  /// Each group's learning rate now.
  std::vector<double> get_last_lr() const;

 private:
  void apply();

  Optimizer* optimizer_;
  std::function<double(double, int64_t)> rate_;
  std::vector<double> base_rates_;
  int64_t steps_ = 0;
};

struct CosineOptions {
  double eta_min = 0;
};

/// Half a cosine, from the base rate down to `eta_min` in `t_max` steps.
class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max, const CosineOptions& options = {});
};

}  // namespace spool::optim
