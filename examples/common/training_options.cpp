#include "common/training_options.hpp"

#include <spool/autograd/random.hpp>

namespace examples {

using namespace spool;

constexpr const char* order_setting = "the order of numbers as labels";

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
      .text("--report", report, "An HTML page to write, with curves and scores")
      .flag("--overwrite", overwrite, overwrite_help);
}

std::vector<Output> TrainingOptions::outputs() const {
  return {{"--out", out, out_purpose},
          {"--checkpoint", checkpoint, Purpose::Checkpoint},
          {"--log", log, Purpose::Log},
          {"--report", report, Purpose::Report},
          {"--tensorboard", tensorboard, Purpose::Events}};
}

void TrainingOptions::apply(const std::vector<std::string>& inputs, const Team& team) {
  if (team.leads()) {
    claim_outputs(inputs, outputs(), overwrite);
    if (was_written_by_spool(checkpoint, Purpose::Checkpoint)) {
      for (const auto& [key, value] : data::safetensors_info(checkpoint).metadata) {
        if (key.starts_with("settings/")) resumed_settings[key.substr(key.find('/') + 1)] = value;
      }
      resumes = true;
    }
  }
  orders_numbers = !team.any(resumes && !resumed_settings.contains(order_setting));
  resumes = team.any(resumes);
  set_num_threads(threads);
  manual_seed(seed);
}

data::Metadata TrainingOptions::settings() const {
  data::Metadata all{{"--epochs", std::to_string(epochs)},
                     {"--batch-size", std::to_string(batch_size)},
                     {"--lr", fmt::format("{}", lr)},
                     {"--seed", std::to_string(seed)}};
  if (orders_numbers) all[order_setting] = "by value";
  return all;
}

}  // namespace examples
