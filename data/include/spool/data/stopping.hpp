#pragma once

#include "spool/nn/module.hpp"
#include "spool/optim/schedules.hpp"

namespace spool::data {

/// While one exists, SIGINT (Ctrl-C) and SIGTERM only ask the program to stop, so that it can end
/// its step and save. The same signal a second time ends it at once.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  /// The last one puts the earlier handlers back.
  ~StopSignal();

  bool requested() const;
};

struct EarlyStoppingOptions {
  optim::Mode mode = optim::Mode::Min;
  /// It stops after this many steps in a row with no improvement.
  int64_t patience = 3;
  /// An improvement beats the best by more than this.
  double min_delta = 0;
};

/// Watches a metric, and keeps a copy of the model's parameters and buffers from when it was best.
class EarlyStopping {
 public:
  /// Borrows the model.
  explicit EarlyStopping(nn::Module& model, const EarlyStoppingOptions& options = {});

  /// Returns whether this is the best so far. NaN never is.
  bool step(double metric);
  bool should_stop() const { return bad_steps_ >= options_.patience; }
  /// Infinitely bad until there is one.
  double best() const { return best_; }
  /// Puts the best weights into the model. It throws if there are none.
  void restore_best() const;

  /// It holds the best weights too.
  TensorDict state_dict() const;
  void load_state_dict(const TensorDict& state);

 private:
  nn::Module* model_;
  EarlyStoppingOptions options_;
  double best_;
  int64_t bad_steps_ = 0;
  TensorDict weights_;
};

}  // namespace spool::data
