#include "spool/optim/schedules.hpp"

#include <cmath>
#include <numbers>

#include "spool/autograd/creation.hpp"
#include "spool/autograd/state.hpp"

namespace spool::optim {
namespace {

double share(int64_t steps, int64_t total) {
  return static_cast<double>(steps) / static_cast<double>(total);
}

int64_t positive(const char* name, int64_t steps) {
  require(steps > 0, "{} must be positive, got {}", name, steps);
  return steps;
}

std::vector<double> rates_of(const Optimizer& optimizer) {
  std::vector<double> rates(optimizer.group_count());
  for (size_t group = 0; group < rates.size(); ++group) rates[group] = optimizer.lr(group);
  return rates;
}

auto cosine(int64_t total, const CosineAnnealingLROptions& o) {
  require(o.warmup_steps >= 0 && o.warmup_steps < positive("CosineAnnealingLR: t_max", total),
          "CosineAnnealingLR: warmup_steps must be from 0 to below t_max {}, got {}", total,
          o.warmup_steps);
  return [=](double base, int64_t steps) {
    if (steps < o.warmup_steps) return base * share(steps + 1, o.warmup_steps + 1);
    const double angle = std::numbers::pi * share(steps - o.warmup_steps, total - o.warmup_steps);
    return o.eta_min + (base - o.eta_min) * (1 + std::cos(angle)) / 2;
  };
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer, std::function<double(double, int64_t)> rate)
    : optimizer_(&optimizer), rate_(std::move(rate)) {
  apply();
}

void LRScheduler::step() {
  ++steps_;
  apply();
}

void LRScheduler::apply() {
  for (size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double now = optimizer_->lr(group);
    if (group == base_rates_.size()) {
      base_rates_.push_back(now);
    } else if (last_rates_[group] != 0) {
      base_rates_[group] *= now / last_rates_[group];
    } else if (base_rates_[group] == 0) {
      base_rates_[group] = now;  // it began while another schedule held the rate at 0
    }
    optimizer_->set_lr(group, rate_(base_rates_[group], steps_));
  }
  last_rates_ = rates_of(*optimizer_);
}

std::vector<double> LRScheduler::get_last_lr() const { return rates_of(*optimizer_); }

TensorDict LRScheduler::state_dict() const {
  const auto for_every_group = [&](std::vector<double> rates) {
    while (rates.size() < optimizer_->group_count()) rates.push_back(optimizer_->lr(rates.size()));
    return tensor(rates);
  };
  return {{"last_epoch", tensor(steps_)},
          {"base_lrs", for_every_group(base_rates_)},
          {"last_lr", for_every_group(last_rates_)}};
}

void LRScheduler::load_state_dict(const TensorDict& state) {
  check_state_dict("schedule", state_dict(), state);
  steps_ = state.at("last_epoch").item<int64_t>();
  base_rates_ = state.at("base_lrs").to_vector<double>();
  const bool untouched = last_rates_ == rates_of(*optimizer_);
  last_rates_ = state.at("last_lr").to_vector<double>();
  for (size_t group = 0; untouched && group < last_rates_.size(); ++group)
    optimizer_->set_lr(group, last_rates_[group]);
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     const CosineAnnealingLROptions& options)
    : LRScheduler(optimizer, cosine(t_max, options)) {}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const StepLROptions& options)
    : LRScheduler(optimizer, [size = positive("StepLR: step_size", step_size), options](
                                 double base, int64_t steps) {
        return base * std::pow(options.gamma, std::floor(share(steps, size)));
      }) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler(optimizer, [total = positive("LinearLR: total_iters", options.total_iters),
                              options](double base, int64_t steps) {
        return base * std::lerp(options.start_factor, options.end_factor,
                                share(std::min(steps, total), total));
      }) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(int64_t)> factor)
    : LRScheduler(optimizer,
                  [f = std::move(factor)](double base, int64_t steps) { return base * f(steps); }) {
}

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : optimizer_(&optimizer),
      options_(options),
      best_(options.mode == Mode::Min ? INFINITY : -INFINITY) {
  require(options.factor >= 0 && options.factor < 1,
          "ReduceLROnPlateau: factor must be from 0 to below 1, got {}", options.factor);
}

void ReduceLROnPlateau::step(double metric) {
  const double gain = options_.mode == Mode::Min ? -options_.threshold : options_.threshold;
  const double bar =
      options_.threshold_mode == ThresholdMode::Rel ? best_ * (1 + gain) : best_ + gain;
  const bool improved = options_.mode == Mode::Min ? metric < bar : metric > bar;
  if (improved) best_ = metric;
  bad_steps_ = improved || cooldown_left_ > 0 ? 0 : bad_steps_ + 1;
  if (cooldown_left_ > 0) --cooldown_left_;
  if (bad_steps_ <= options_.patience) return;

  for (size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double lower = std::max(optimizer_->lr(group) * options_.factor, options_.min_lr);
    if (optimizer_->lr(group) - lower > options_.eps) optimizer_->set_lr(group, lower);
  }
  cooldown_left_ = options_.cooldown;
  bad_steps_ = 0;
}

std::vector<double> ReduceLROnPlateau::get_last_lr() const { return rates_of(*optimizer_); }

TensorDict ReduceLROnPlateau::state_dict() const {
  return {{"best", tensor(best_, DType::Float64)},
          {"num_bad_epochs", tensor(bad_steps_)},
          {"cooldown_counter", tensor(cooldown_left_)}};
}

void ReduceLROnPlateau::load_state_dict(const TensorDict& state) {
  check_state_dict("schedule", state_dict(), state);
  best_ = state.at("best").item();
  bad_steps_ = state.at("num_bad_epochs").item<int64_t>();
  cooldown_left_ = state.at("cooldown_counter").item<int64_t>();
}

}  // namespace spool::optim
