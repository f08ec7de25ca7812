#include "common/monitor.hpp"

#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <utility>

#include "common/report.hpp"

namespace examples {

using namespace spool;

namespace {

std::atomic<bool> stop_requested = false;

/// A second signal ends the program at once.
void request_stop(int signal) {
  stop_requested = true;
  std::signal(signal, SIG_DFL);
}

std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

}  // namespace

Monitor::Monitor(TrainingOptions options, data::Metadata settings, std::vector<data::Part> parts,
                 int64_t steps_per_epoch, const Team& team)
    : options_(std::move(options)),
      settings_(std::move(settings)),
      parts_(std::move(parts)),
      steps_per_epoch_(steps_per_epoch),
      team_(team) {
  settings_.merge(options_.settings());
  parts_.emplace_back("history", history_);
  if (!options_.checkpoint.empty()) {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, request_stop);
    if (team_.any(team_.leads() && std::filesystem::exists(options_.checkpoint))) resume();
  }
  if (options_.log.empty() || !team_.leads()) return;
  log_.open(options_.log);
  check_log();
  for (size_t epoch = 0; epoch < history_.epochs.size(); ++epoch) log(epoch);
}

bool Monitor::begin_epoch() {
  if (team_.leads()) {
    progress_.emplace(fmt::format("epoch {}/{}", history_.epochs.size() + 1, options_.epochs),
                      steps_per_epoch_, team_.on_terminal());
  }
  return std::ssize(history_.epochs) < options_.epochs;
}

void Monitor::end_step(double loss) {
  require(std::isfinite(loss), "training diverged: the loss is {}; try a lower --lr", loss);
  history_.total_loss += loss;
  ++history_.steps;
  if (progress_) progress_->step(history_.steps, mean_loss());
  if (options_.checkpoint.empty()) return;
  // A signal or a clock reaches each process at its own moment, so they decide together.
  const bool stopping = team_.any(stop_requested);
  const bool due =
      Clock::now() - saved_ >= std::chrono::duration<double>(options_.checkpoint_seconds);
  if (stopping || team_.any(due)) save();
  if (!stopping) return;
  if (progress_) progress_->finish(fmt::format("stopped at step {}", history_.steps));
  throw Interrupted(
      fmt::format("interrupted; the same command resumes from {}", options_.checkpoint));
}

void Monitor::end_epoch(const nn::ConfusionMatrix& held_out) {
  if (held_out.total() == 0) return record({mean_loss(), NAN, NAN}, "");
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
  if (log_.is_open()) log(history_.epochs.size() - 1);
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
  fmt::print("resuming from {} after {} epochs and {} steps\n", options_.checkpoint,
             history_.epochs.size(), history_.steps);
}

void Monitor::save() {
  team_.save(options_.checkpoint, parts_, settings_);
  saved_ = Clock::now();
}

void Monitor::log(size_t epoch) {
  const EpochRecord& record = history_.epochs[epoch];
  const std::string scores =
      record.perplexity ? fmt::format(R"("perplexity":{})", json_number(*record.perplexity))
                        : fmt::format(R"("accuracy":{},"macro_f1":{})",
                                      json_number(record.accuracy), json_number(record.macro_f1));
  log_ << fmt::format(R"({{"epoch":{},"loss":{},{}}})", epoch + 1, json_number(record.loss), scores)
       << std::endl;
  check_log();
}

void Monitor::check_log() const {
  if (!log_) fail("cannot write {}: {}", options_.log, std::generic_category().message(errno));
}

}  // namespace examples
