#include "finetune/recipe.hpp"

#include <fmt/ranges.h>

#include "common/monitor.hpp"

namespace finetune {

void begin_run(TrainOptions& options, const Defaults& defaults) {
  std::vector<std::string> inputs{options.train, options.test};
  for (const std::string& name : examples::model_folder_files())
    inputs.push_back(options.model + "/" + name);
  for (const auto& file : std::filesystem::directory_iterator(options.model)) {
    if (file.path().filename().string().starts_with("model-"))
      inputs.push_back(file.path());  // a shard
  }
  examples::TrainingOptions& run = options.run;
  run.apply(inputs);
  if (run.batch_size == 0) run.batch_size = defaults.batch_size;
  if (run.lr >= 0) return;
  const auto resumed = run.resumed_settings.find("--lr");
  run.lr = resumed == run.resumed_settings.end() ? defaults.lr
                                                 : std::strtod(resumed->second.c_str(), nullptr);
}

std::string digest_of(const std::vector<std::string>& labels, const std::vector<Sample>& train,
                      const std::vector<Sample>& test) {
  examples::Digest digest;
  for (const std::string& label : labels) digest.add(label);
  for (const std::vector<Sample>* samples : {&train, &test}) {
    for (const auto& [ids, targets] : *samples)
      digest.add(fmt::format("{}", fmt::join(cat({ids, targets}).to_vector<int64_t>(), " ")));
    digest.add("");
  }
  return digest.text();
}

Descent::Descent(std::vector<Tensor> trained, const examples::TrainingOptions& run,
                 int64_t steps_per_epoch)
    : parameters(std::move(trained)),
      optimizer(parameters, {.lr = run.base_rate()}),
      schedule(optimizer,
               [steps = static_cast<double>(run.epochs * steps_per_epoch)](int64_t step) {
                 const double done = (static_cast<double>(step) + 0.5) / steps;
                 return std::max(0.0, std::min(done / 0.1, (1 - done) / 0.9));
               }) {}

double Descent::step(const Tensor& loss) {
  optimizer.zero_grad();
  loss.backward();
  examples::require_not_diverged(optim::clip_grad_norm_(parameters, 1.0));
  optimizer.step();
  schedule.step();
  return loss.item();
}

}  // namespace finetune
