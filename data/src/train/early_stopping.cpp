#include <cmath>

#include "spool/data/stopping.hpp"
#include "train/resuming.hpp"
#include "training/settings.hpp"

namespace spool::data {
namespace {

constexpr int64_t early_stopping_version = 1;
constexpr const char* weights_prefix = "weights.";

TensorDict stopping_state(const EarlyStoppingOptions& options, double best, int64_t bad_steps,
                          const TensorDict& weights) {
  const Settings settings{setting("mode", options.mode == optim::Mode::Min ? "Min" : "Max"),
                          setting("patience", options.patience),
                          setting("min_delta", options.min_delta)};
  TensorDict state{{"version", tensor(early_stopping_version)},
                   {"settings", settings_as_tensor(settings)},
                   {"best", tensor(best, DType::Float64)},
                   {"num_bad_epochs", tensor(bad_steps)}};
  for (const auto& [name, weight] : weights) state.emplace(weights_prefix + name, weight);
  return state;
}

double worst_metric(optim::Mode mode) { return mode == optim::Mode::Min ? HUGE_VAL : -HUGE_VAL; }

}  // namespace

EarlyStopping::EarlyStopping(nn::Module& model, const EarlyStoppingOptions& options)
    : model_(&model), options_(options), best_(worst_metric(options.mode)) {
  require(options.patience > 0, "EarlyStopping: patience must be positive, got {}",
          options.patience);
  require(options.min_delta >= 0, "EarlyStopping: min_delta must not be negative, got {}",
          options.min_delta);
}

bool EarlyStopping::step(double metric) {
  const double gain = options_.mode == optim::Mode::Min ? best_ - metric : metric - best_;
  const bool improved = gain > options_.min_delta;
  bad_steps_ = improved ? 0 : bad_steps_ + 1;
  if (improved) {
    weights_ = clone(model_->state_dict());
    best_ = metric;
  }
  return improved;
}

void EarlyStopping::restore_best() const {
  require(best_ != worst_metric(options_.mode),
          "EarlyStopping::restore_best: no step has had a finite metric, so no weights were kept");
  model_->load_state_dict(weights_);
}

TensorDict EarlyStopping::state_dict() const {
  return stopping_state(options_, best_, bad_steps_, weights_);
}

void EarlyStopping::load_state_dict(const TensorDict& state) {
  const bool has_best =
      state.contains("best") && state.at("best").item() != worst_metric(options_.mode);
  TensorDict weights = has_best ? model_->state_dict() : TensorDict();
  const TensorDict own = stopping_state(options_, 0, 0, weights);
  check_versioned_state("EarlyStopping", own, under_settings_of("EarlyStopping", own, state));
  for (auto& [name, weight] : weights) weight = state.at(weights_prefix + name);
  bad_steps_ = stored_count(state, "num_bad_epochs");
  best_ = state.at("best").item();
  weights_ = clone(weights);
}

}  // namespace spool::data
