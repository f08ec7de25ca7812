#pragma once

#include <spool/data.hpp>

#include "common/history.hpp"
#include "common/training_options.hpp"

namespace examples {

/// Throws, with advice for the command line, unless the gradients' norm is finite.
void require_not_diverged(double norm);

/// The same for the weights.
void require_finite(const spool::nn::Module& model);

/// The bookkeeping around a training loop: progress, the logs, checkpoints, Ctrl-C and the report.
class Monitor {
 public:
  /// `settings` tell this run from others. If there is a checkpoint, this restores the parts from
  /// it.
  Monitor(TrainingOptions options, spool::data::Metadata settings,
          std::vector<spool::data::Part> parts, int64_t steps_per_epoch, const Team& team = alone);
  /// For a run that saves nothing. `tensorboard` is a folder, or empty.
  Monitor(int64_t epochs, int64_t steps_per_epoch, const std::string& tensorboard);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// Starts the next epoch, unless all are done.
  bool begin_epoch();
  /// After Ctrl-C, this saves the checkpoint and throws Interrupted.
  void end_step(double loss);
  /// With nothing to score.
  void end_epoch();
  void end_epoch(const spool::nn::ConfusionMatrix& held_out);
  /// For a language model. It is NaN if nothing was held out.
  void end_epoch(double perplexity);

  void write_report(const std::string& title, const spool::nn::ConfusionMatrix& held_out,
                    const std::vector<std::string>& labels) const;
  /// For a language model.
  void write_report(const std::string& title) const;

 private:
  using Clock = std::chrono::steady_clock;

  double mean_loss() const { return history_.total_loss / static_cast<double>(history_.steps); }
  void record(const EpochRecord& epoch, const std::string& score);
  void resume();
  void save();
  void log(size_t epoch);

  TrainingOptions options_;
  spool::data::Metadata settings_;
  std::vector<spool::data::Part> parts_;
  int64_t steps_per_epoch_;
  const Team& team_;
  History history_;
  /// When the run began, by which it knows its own events.
  spool::TensorDict events_{
      {"began", spool::tensor(std::chrono::duration<double>(
                                  std::chrono::system_clock::now().time_since_epoch())
                                  .count(),
                              spool::DType::Float64)}};
  std::optional<spool::data::StopSignal> stop_;
  /// These are the leader's only.
  std::optional<spool::data::ProgressBar> progress_;
  std::optional<spool::data::JsonLog> log_;
  std::optional<spool::data::SummaryWriter> board_;
  Clock::time_point saved_ = Clock::now();
};

}  // namespace examples
