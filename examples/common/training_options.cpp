#include "common/training_options.hpp"

#include <spool/autograd/random.hpp>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

namespace {

/// The files that are written in one piece. A log is not, and may be a pipe.
std::vector<std::string> saved_files(const TrainingOptions& run) {
  std::vector<std::string> files;
  for (const std::string& name : run.out_files) files.push_back(run.out + "/" + name);
  if (files.empty()) files.push_back(run.out);
  files.insert(files.end(), {run.checkpoint, run.report});
  return files;
}

}  // namespace

void TrainingOptions::add_to(Command& command) {
  command.text("--out", out, "Where to write the model")
      .number("--epochs", epochs, 1, 1'000'000, "Passes over the data")
      .number("--batch-size", batch_size, 1, 1'000'000, "Samples in each step")
      .real("--lr", lr, 0, 1000, "The highest learning rate")
      .number("--seed", seed, 0, INT64_MAX, "Decides every random draw")
      .number("--threads", threads, 1, 1024, "Threads to compute with")
      .precision()
      .text("--checkpoint", checkpoint, "A file to save the run in as it goes, and to resume from")
      .real("--checkpoint-seconds", checkpoint_seconds, 0, 1e6,
            "The time between saves within an epoch")
      .text("--log", log, "A file for each epoch's metrics, as JSON Lines")
      .text("--tensorboard", tensorboard, "A folder for the same metrics, as TensorBoard's events")
      .text("--report", report, "An HTML page to write, with curves and scores");
}

std::vector<std::string> TrainingOptions::outputs() const {
  std::vector<std::string> all = saved_files(*this);
  all.insert(all.end(), {log, tensorboard});
  return all;
}

void TrainingOptions::apply(const std::vector<std::string>& inputs, const Team& team) const {
  if (team.leads()) {
    require_separate(inputs, outputs());
    std::error_code error;
    if (!out_files.empty()) std::filesystem::create_directories(out, error);
    require(!error, "cannot make the folder {}: {}", out, error.message());
    require_writable(saved_files(*this));
  }
  set_num_threads(threads);
  manual_seed(seed);
}

data::Metadata TrainingOptions::settings() const {
  return {{"--epochs", std::to_string(epochs)},
          {"--batch-size", std::to_string(batch_size)},
          {"--lr", fmt::format("{}", lr)},
          {"--seed", std::to_string(seed)}};
}

}  // namespace examples
