#pragma once

#include "spool/optim/optimizer.hpp"

/// @file
/// A schedule borrows its optimizer, follows it if it is moved, and sets each group's learning rate
/// from a base: the one that the group had when the schedule first saw it. Whatever else changes a
/// rate scales the base alike, so schedules multiply.

namespace spool::optim {

namespace detail {

/// What all schedules share. Each one's state has the optimizer's rates, so that the parts of a run
/// may be made and loaded in any order.
class Schedule {
 public:
  /// Each group's learning rate now.
  std::vector<double> get_last_lr() const;

 protected:
  using Settings = std::map<std::string, std::string>;

  Schedule(Optimizer& optimizer, Settings settings);
  Schedule(Schedule&&) = default;
  Schedule& operator=(Schedule&&) = default;
  ~Schedule() = default;

  Optimizer& optimizer() const { return *link_->optimizer; }
  /// Replaces each group's momentum, or its first beta. Throws if one has neither.
  void set_momentum(double momentum) const;
  /// Says whether this schedule holds rates that are not 0 at 0 for now.
  void set_warming_up(bool on) const { link_->warming_up = on; }
  /// Throws if there is no rate to scale. After the optimizer's load, `require_rates` does so,
  /// unless this schedule is loaded too.
  void refuse_zero_rates();
  void require_rates() const;
  /// Throws if the optimizer has loaded other rates, and this schedule was left behind.
  void require_in_step() const;

  /// `own` with the rates and the settings.
  TensorDict with_shared_state(TensorDict own) const;
  /// Checks `given` against `own`, and sets the rates. An older state has none: then they are those
  /// that the optimizer has loaded, or else `fallback`.
  void load_shared_state(const TensorDict& own, TensorDict given, const char* fallback);

 private:
  std::shared_ptr<Optimizer::Link> link_;
  Settings settings_;
  bool stalled_ = false;
};

}  // namespace detail

/// Any schedule that is a function of the number of steps taken.
class LRScheduler : public detail::Schedule {
 public:
  /// `rate(base, steps)` is the learning rate after `steps` calls of `step()`. `settings` are the
  /// options that a saved state must agree with.
  LRScheduler(Optimizer& optimizer, std::function<double(double base, int64_t steps)> rate,
              Settings settings = {});
  LRScheduler(LRScheduler&&) = default;
  LRScheduler& operator=(LRScheduler&&) = default;
  virtual ~LRScheduler() = default;

  void step();

  TensorDict state_dict() const;
  /// Also sets the optimizer's rates to what they were when the state was taken.
  void load_state_dict(const TensorDict& state);

 protected:
  /// From now on, the momentum after `steps` steps is `momentum(steps)`.
  void cycle_momentum(std::function<double(int64_t steps)> momentum);

 private:
  void apply();

  std::function<double(double, int64_t)> rate_;
  std::function<double(int64_t)> momentum_;
  std::vector<double> base_rates_;
  std::vector<double> last_rates_;
  int64_t steps_ = 0;
};

struct CosineAnnealingLROptions {
  double eta_min = 0;
  /// The rate first climbs in a line for this many of the `t_max` steps, and the cosine has the
  /// rest.
  int64_t warmup_steps = 0;
};

/// Half a cosine, from the base rate down to `eta_min` in `t_max` steps.
class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                    const CosineAnnealingLROptions& options = {});
};

struct StepLROptions {
  double gamma = 0.1;
};

/// Multiplies the rate by `gamma` every `step_size` steps.
class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, int64_t step_size, const StepLROptions& options = {});
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
};

/// A warm-up: the base rate times a factor that moves in a line, and then stays.
class LinearLR : public LRScheduler {
 public:
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

/// The base rate times `factor(steps)`.
class LambdaLR : public LRScheduler {
 public:
  LambdaLR(Optimizer& optimizer, std::function<double(int64_t steps)> factor);
};

enum class AnnealStrategy : uint8_t { Cos, Linear };

struct OneCycleLROptions {
  /// The share of the steps in which the rate climbs.
  double pct_start = 0.3;
  AnnealStrategy anneal_strategy = AnnealStrategy::Cos;
  /// Whether the momentum, or Adam's first beta, falls as the rate climbs, and then climbs back.
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  /// The rate starts at `max_lr / div_factor`, and ends at that over `final_div_factor`.
  double div_factor = 25;
  double final_div_factor = 1e4;
};

/// Up to `max_lr` and down again, in `total_steps` steps. It replaces every group's own rate.
class OneCycleLR : public LRScheduler {
 public:
  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
             const OneCycleLROptions& options = {});
};

enum class Mode : uint8_t { Min, Max };
enum class ThresholdMode : uint8_t { Rel, Abs };

struct ReduceLROnPlateauOptions {
  Mode mode = Mode::Min;
  double factor = 0.1;
  int64_t patience = 10;
  double threshold = 1e-4;
  ThresholdMode threshold_mode = ThresholdMode::Rel;
  int64_t cooldown = 0;
  double min_lr = 0;
  double eps = 1e-8;
};

/// Multiplies the rate by `factor` once a metric has not improved for more than `patience` steps.
class ReduceLROnPlateau : public detail::Schedule {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});

  void step(double metric);

  TensorDict state_dict() const;
  /// Also sets the optimizer's rates to what they were when the state was taken.
  void load_state_dict(const TensorDict& state);

 private:
  ReduceLROnPlateauOptions options_;
  double best_;
  int64_t bad_steps_ = 0;
  int64_t cooldown_left_ = 0;
};

}  // namespace spool::optim
