#include "common/monitor.hpp"

#include <cmath>
#include <utility>

#include "common/report.hpp"

namespace examples {

using namespace spool;

void require_finite(const nn::Module& model) {
  for (const auto& [name, weight] : model.state_dict()) {
    require(all(isfinite(weight)).item<bool>(),
            "training diverged: {} is not finite, so nothing was saved; try a lower --lr", name);
  }
}

void require_not_diverged(double norm) {
  require(std::isfinite(norm), "training diverged: the gradients' norm is {}; try a lower --lr",
          norm);
}

Monitor::Monitor(TrainingOptions options, data::Metadata settings, std::vector<data::Part> parts,
                 int64_t steps_per_epoch, const Team& team)
    : options_(std::move(options)),
      settings_(std::move(settings)),
      parts_(std::move(parts)),
      steps_per_epoch_(steps_per_epoch),
      team_(team) {
  settings_.merge(options_.settings());
  parts_.emplace_back("history", history_);
  parts_.emplace_back("events", events_).required = false;
  if (!options_.checkpoint.empty()) stop_.emplace();
  if (options_.resumes) resume();
  if (!team_.leads()) return;
  // Both are written anew from the history, so a resumed run may ask for them for the first time.
  if (!options_.tensorboard.empty())
    board_.emplace(options_.tensorboard,
                   data::SummaryWriterOptions{.began = events_.at("began").item()});
  if (!options_.log.empty()) log_.emplace(options_.log).truncate();
  for (size_t epoch = 0; epoch < history_.epochs.size(); ++epoch) log(epoch);
}

Monitor::Monitor(int64_t epochs, int64_t steps_per_epoch, const std::string& tensorboard)
    : Monitor({.out = "", .epochs = epochs, .lr = 0, .tensorboard = tensorboard}, {}, {},
              steps_per_epoch) {}

bool Monitor::begin_epoch() {
  if (std::ssize(history_.epochs) >= options_.epochs) return false;
  if (team_.leads()) {
    progress_.emplace(fmt::format("epoch {}/{}", history_.epochs.size() + 1, options_.epochs),
                      data::ProgressBarOptions{.total = steps_per_epoch_,
                                               .initial = history_.steps,
                                               .plain = team_.plain_output(),
                                               .log_seconds = INFINITY});
  }
  return true;
}

void Monitor::end_step(double loss) {
  require(std::isfinite(loss), "training diverged: the loss is {}; try a lower --lr", loss);
  history_.total_loss += loss;
  ++history_.steps;
  if (progress_) {
    progress_->set("loss", mean_loss());
    progress_->update();
  }
  if (options_.checkpoint.empty()) return;
  // A signal or a clock reaches each process at its own moment, so they decide together.
  const bool stopping = team_.any(stop_->requested());
  const bool due =
      Clock::now() - saved_ >= std::chrono::duration<double>(options_.checkpoint_seconds);
  if (stopping || team_.any(due)) save();
  if (!stopping) return;
  if (progress_) progress_->finish(fmt::format("stopped at step {}", history_.steps));
  throw Interrupted(
      fmt::format("interrupted; the same command resumes from {}", options_.checkpoint));
}

void Monitor::end_epoch() { record({mean_loss(), NAN, NAN}, ""); }

void Monitor::end_epoch(const nn::ConfusionMatrix& held_out) {
  if (held_out.total() == 0) return end_epoch();
  record({mean_loss(), held_out.accuracy(), held_out.macro_f1()},
         fmt::format("  accuracy {:.1f}%", 100 * held_out.accuracy()));
}

void Monitor::end_epoch(double perplexity) {
  record({mean_loss(), NAN, NAN, perplexity},
         std::isnan(perplexity) ? "" : fmt::format("  perplexity {:.3f}", perplexity));
}

void Monitor::record(const EpochRecord& epoch, const std::string& score) {
  history_.epochs.push_back(epoch);
  history_.total_loss = 0;
  history_.steps = 0;
  if (!options_.checkpoint.empty()) save();
  log(history_.epochs.size() - 1);
  if (progress_) progress_->finish(fmt::format("loss {:.4f}{}", epoch.loss, score));
}

void Monitor::write_report(const std::string& title) const {
  if (!options_.report.empty())
    data::write_file(options_.report, {report_page(title, history_.epochs)});
}

void Monitor::write_report(const std::string& title, const nn::ConfusionMatrix& held_out,
                           const std::vector<std::string>& labels) const {
  if (!options_.report.empty())
    data::write_file(options_.report, {report_page(title, history_.epochs, held_out, labels)});
}

void Monitor::resume() {
  team_.load(options_.checkpoint, parts_, settings_);
  if (!team_.leads()) return;
  fmt::print("resuming from {} after {} epochs and {} steps\n",
             data::printable(options_.checkpoint), history_.epochs.size(), history_.steps);
}

void Monitor::save() {
  team_.save(options_.checkpoint, parts_, settings_);
  saved_ = Clock::now();
}

void Monitor::log(size_t epoch) {
  const EpochRecord& record = history_.epochs[epoch];
  using Scores = std::vector<std::pair<const char*, double>>;
  const Scores scores = record.perplexity
                            ? Scores{{"loss", record.loss}, {"perplexity", *record.perplexity}}
                            : Scores{{"loss", record.loss},
                                     {"accuracy", record.accuracy},
                                     {"macro_f1", record.macro_f1}};
  std::vector<data::JsonLog::Field> fields{{"epoch", epoch + 1}};
  for (const auto& [name, value] : scores) {
    fields.emplace_back(name, value);
    if (board_ && !std::isnan(value))
      board_->add_scalar(name, value, static_cast<int64_t>(epoch) + 1);
  }
  if (log_) log_->write(fields);
}

}  // namespace examples
