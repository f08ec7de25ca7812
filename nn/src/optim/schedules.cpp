#include "spool/optim/schedules.hpp"

#include <cmath>
#include <numbers>

namespace spool::optim {
namespace {

double share(int64_t steps, int64_t total) {
  return static_cast<double>(steps) / static_cast<double>(total);
}

int64_t positive(const char* name, int64_t steps) {
  require(steps > 0, "{} must be positive, got {}", name, steps);
  return steps;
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
  for (size_t group = 0; group < optimizer_->groups(); ++group) {
    if (group == base_rates_.size()) base_rates_.push_back(optimizer_->lr(group));
    optimizer_->set_lr(group, rate_(base_rates_[group], steps_));
  }
}

std::vector<double> LRScheduler::get_last_lr() const {
  std::vector<double> rates(optimizer_->groups());
  for (size_t group = 0; group < rates.size(); ++group) rates[group] = optimizer_->lr(group);
  return rates;
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     const CosineOptions& options)
    : LRScheduler(optimizer, [total = positive("CosineAnnealingLR: t_max", t_max),
                              low = options.eta_min](double base, int64_t steps) {
        return low + (base - low) * (1 + std::cos(std::numbers::pi * share(steps, total))) / 2;
      }) {}

}  // namespace spool::optim
