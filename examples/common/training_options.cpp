#include "common/training_options.hpp"

#include <spool/autograd/random.hpp>
#include <spool/data/files.hpp>

#include "common/outputs.hpp"

namespace examples {

using namespace spool;

void TrainingOptions::add_to(Command& command) {
  command.text("--out", out, "Where to write the model")
      .number("--epochs", epochs, 1, 1'000'000, "Passes over the data")
      .number("--batch-size", batch_size, 1, 1'000'000, "Samples in each step")
      .real("--lr", lr, 0, 1000, "The highest learning rate")
      .number("--seed", seed, 0, INT64_MAX, "Decides every random draw")
      .number("--threads", threads, 1, 1024, "Threads to compute with")
      .text("--checkpoint", checkpoint, "A file to save the run in as it goes, and to resume from")
      .real("--checkpoint-seconds", checkpoint_seconds, 0, 1e6,
            "The time between saves within an epoch")
      .text("--log", log, "A file for each epoch's metrics, as JSON Lines")
      .text("--tensorboard", tensorboard, "A folder for the same metrics, as TensorBoard's events")
      .text("--report", report, "An HTML page to write, with curves and scores");
}

void TrainingOptions::apply(const std::vector<std::string>& inputs, const Team& team) const {
  if (team.leads()) {
    require_separate(inputs, outputs());
    for (const std::string& output : {out, checkpoint, report}) {  // a log may be a pipe
      if (!output.empty()) data::require_writable(output);
    }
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
