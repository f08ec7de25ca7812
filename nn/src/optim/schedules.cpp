#include "spool/optim/schedules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "spool/autograd/creation.hpp"
#include "spool/autograd/state.hpp"
#include "training/settings.hpp"

namespace spool::optim {
namespace {

double share(int64_t steps, int64_t total) {
  return static_cast<double>(steps) / static_cast<double>(total);
}

int64_t positive(const char* name, int64_t steps) {
  require(steps > 0, "{} must be positive, got {}", name, steps);
  return steps;
}

bool all_zero(const std::vector<double>& rates) {
  return std::all_of(rates.begin(), rates.end(), [](double rate) { return rate == 0; });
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

/// From `start` to `peak` and on to `end`, as a function of the steps taken.
auto one_cycle(int64_t total, const OneCycleLROptions& o, double start, double peak, double end) {
  const double top = o.pct_start * static_cast<double>(total) - 1;
  const auto last = static_cast<double>(total - 1);
  return [=](int64_t steps) {
    require(steps <= total, "OneCycleLR: this is step {} of {}; make total_steps the whole run",
            steps, total);
    const double at = std::min(static_cast<double>(steps), last);
    const bool climbs = at < top;
    const double way = climbs ? at / top : at == top ? 0 : (at - top) / (last - top);
    const double eased =
        o.anneal_strategy == AnnealStrategy::Cos ? (1 - std::cos(std::numbers::pi * way)) / 2 : way;
    return climbs ? std::lerp(start, peak, eased) : std::lerp(peak, end, eased);
  };
}

/// Checks the options before it sets any rate.
Optimizer& peaking_at(double max_lr, Optimizer& optimizer, int64_t total,
                      const OneCycleLROptions& o) {
  positive("OneCycleLR: total_steps", total);
  require(o.pct_start >= 0 && o.pct_start <= 1 && o.div_factor > 0 && o.final_div_factor > 0 &&
              std::min(o.base_momentum, o.max_momentum) >= 0 &&
              std::max(o.base_momentum, o.max_momentum) < 1,
          "OneCycleLR: pct_start must be from 0 to 1, each momentum from 0 to below 1, and each "
          "div_factor positive");
  optimizer.set_lr(max_lr);
  return optimizer;
}

}  // namespace

detail::Schedule::Schedule(Optimizer& optimizer, Settings settings)
    : link_(optimizer.link()), settings_(std::move(settings)) {}

std::vector<double> detail::Schedule::get_last_lr() const { return optimizer().rates(); }

void detail::Schedule::set_momentum(double momentum) const {
  for (Optimizer::Group& group : optimizer().groups_) {
    require(group.settings.contains("beta1") ||
                std::ranges::count(group.state_names, "momentum_buffer") > 0,
            "OneCycleLR: the optimizer has no momentum to cycle; give it one, such as .momentum = "
            "0.9, or set .cycle_momentum = false");
    group.momentum = momentum;
  }
}

void detail::Schedule::refuse_zero_rates() {
  stalled_ =
      all_zero(get_last_lr()) && std::ranges::none_of(optimizer().links_, [](const auto& weak) {
        const auto link = weak.lock();
        return link && link->warming_up;
      });
  if (optimizer().loaded_rates_.empty()) require_rates();
}

void detail::Schedule::require_rates() const {
  require(!stalled_,
          "schedule: the optimizer's learning rate is 0, perhaps where an earlier schedule left "
          "it, so a new one has nothing to scale; call set_lr before you make it");
}

void detail::Schedule::require_in_step() const {
  require(link_->loaded || !link_->displaced,
          "schedule: its optimizer has loaded another learning rate, but the schedule is still at "
          "its old place, and would scale that rate again. Save and load it with the optimizer, or "
          "to start a new one from that rate, make it after the load");
  link_->loaded = false;
  link_->displaced.reset();
}

TensorDict detail::Schedule::with_shared_state(TensorDict own) const {
  own["rates"] = tensor(get_last_lr());
  own["settings"] = settings_as_tensor(settings_);
  return own;
}

void detail::Schedule::load_shared_state(const TensorDict& own, TensorDict given,
                                         const char* fallback) {
  if (const std::vector<double>& loaded = optimizer().loaded_rates_; !loaded.empty())
    given.try_emplace("rates", tensor(loaded));
  given.try_emplace("rates", given.contains(fallback) ? given.at(fallback) : own.at("rates"));
  check_state_dict("schedule", own, under_settings_of("schedule", own, given));
  for (size_t group = 0; const double rate : given.at("rates").to_vector<double>())
    optimizer().set_lr(group++, rate);
  stalled_ = false;
  link_->loaded = true;
}

LRScheduler::LRScheduler(Optimizer& optimizer, std::function<double(double, int64_t)> rate,
                         Settings settings)
    : Schedule(optimizer, std::move(settings)), rate_(std::move(rate)) {
  apply();
  if (!all_zero(base_rates_)) {
    set_warming_up(all_zero(last_rates_));
  } else if (rate_(0, 1) == 0) {  // a function may also ignore its base
    refuse_zero_rates();
  }
}

void LRScheduler::step() {
  require_rates();
  require_in_step();
  ++steps_;
  apply();
  if (!all_zero(last_rates_)) set_warming_up(false);
}

void LRScheduler::apply() {
  for (size_t group = 0; group < optimizer().group_count(); ++group) {
    const double now = optimizer().lr(group);
    if (group == base_rates_.size()) {
      base_rates_.push_back(now);
    } else if (last_rates_[group] != 0) {
      base_rates_[group] *= now / last_rates_[group];
    } else if (base_rates_[group] == 0) {
      base_rates_[group] = now;  // it began while another schedule held the rate at 0
    }
    optimizer().set_lr(group, rate_(base_rates_[group], steps_));
  }
  last_rates_ = get_last_lr();
  if (momentum_) set_momentum(momentum_(steps_));
}

void LRScheduler::cycle_momentum(std::function<double(int64_t)> momentum) {
  momentum_ = std::move(momentum);
  set_momentum(momentum_(steps_));
}

TensorDict LRScheduler::state_dict() const {
  const auto for_every_group = [&](std::vector<double> rates) {
    while (rates.size() < optimizer().group_count()) rates.push_back(optimizer().lr(rates.size()));
    return tensor(rates);
  };
  return with_shared_state({{"last_epoch", tensor(steps_)},
                            {"base_lrs", for_every_group(base_rates_)},
                            {"last_lr", for_every_group(last_rates_)}});
}

void LRScheduler::load_state_dict(const TensorDict& state) {
  load_shared_state(state_dict(), state, "last_lr");
  steps_ = state.at("last_epoch").item<int64_t>();
  base_rates_ = state.at("base_lrs").to_vector<double>();
  last_rates_ = state.at("last_lr").to_vector<double>();
  if (momentum_) set_momentum(momentum_(steps_));
  if (!all_zero(get_last_lr())) set_warming_up(false);
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     const CosineAnnealingLROptions& options)
    : LRScheduler(
          optimizer, cosine(t_max, options),
          {setting("the kind", "CosineAnnealingLR"), setting("t_max", t_max),
           setting("eta_min", options.eta_min), setting("warmup_steps", options.warmup_steps)}) {}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const StepLROptions& options)
    : LRScheduler(
          optimizer,
          [size = positive("StepLR: step_size", step_size), options](double base, int64_t steps) {
            return base * std::pow(options.gamma, std::floor(share(steps, size)));
          },
          {setting("the kind", "StepLR"), setting("step_size", step_size),
           setting("gamma", options.gamma)}) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler(optimizer,
                  [total = positive("LinearLR: total_iters", options.total_iters), options](
                      double base, int64_t steps) {
                    return base * std::lerp(options.start_factor, options.end_factor,
                                            share(std::min(steps, total), total));
                  },
                  {setting("the kind", "LinearLR"), setting("start_factor", options.start_factor),
                   setting("end_factor", options.end_factor),
                   setting("total_iters", options.total_iters)}) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(int64_t)> factor)
    : LRScheduler(optimizer,
                  [f = std::move(factor)](double base, int64_t steps) { return base * f(steps); }) {
}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
                       const OneCycleLROptions& o)
    : LRScheduler(
          peaking_at(max_lr, optimizer, total_steps, o),
          [factor = one_cycle(total_steps, o, 1 / o.div_factor, 1,
                              1 / (o.div_factor * o.final_div_factor))](
              double base, int64_t steps) { return base * factor(steps); },
          {setting("the kind", "OneCycleLR"),
           setting("max_lr", max_lr),
           setting("total_steps", total_steps),
           {"the options", fmt::format("{} {} {} {} {} {} {}", o.pct_start,
                                       o.anneal_strategy == AnnealStrategy::Cos ? "Cos" : "Linear",
                                       o.cycle_momentum, o.base_momentum, o.max_momentum,
                                       o.div_factor, o.final_div_factor)}}) {
  if (o.cycle_momentum)
    cycle_momentum(one_cycle(total_steps, o, o.max_momentum, o.base_momentum, o.max_momentum));
}

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : Schedule(optimizer, {setting("mode", options.mode == Mode::Min ? "Min" : "Max"),
                           setting("factor", options.factor), setting("patience", options.patience),
                           setting("threshold", options.threshold),
                           setting("threshold_mode",
                                   options.threshold_mode == ThresholdMode::Rel ? "Rel" : "Abs"),
                           setting("cooldown", options.cooldown), setting("min_lr", options.min_lr),
                           setting("eps", options.eps)}),
      options_(options),
      best_(options.mode == Mode::Min ? INFINITY : -INFINITY) {
  require(options.factor >= 0 && options.factor < 1,
          "ReduceLROnPlateau: factor must be from 0 to below 1, got {}", options.factor);
  refuse_zero_rates();
}

void ReduceLROnPlateau::step(double metric) {
  require_rates();
  const double gain = options_.mode == Mode::Min ? -options_.threshold : options_.threshold;
  // A relative gain goes by the size of the best, so that it points the same way below 0.
  const bool relative = options_.threshold_mode == ThresholdMode::Rel && std::isfinite(best_);
  const double bar = relative ? best_ * (best_ < 0 ? 1 - gain : 1 + gain) : best_ + gain;
  const bool improved = options_.mode == Mode::Min ? metric < bar : metric > bar;
  if (improved) best_ = metric;
  bad_steps_ = improved || cooldown_left_ > 0 ? 0 : bad_steps_ + 1;
  if (cooldown_left_ > 0) --cooldown_left_;
  if (bad_steps_ <= options_.patience) return;

  for (size_t group = 0; group < optimizer().group_count(); ++group) {
    const double lower = std::max(optimizer().lr(group) * options_.factor, options_.min_lr);
    if (optimizer().lr(group) - lower > options_.eps) optimizer().set_lr(group, lower);
  }
  cooldown_left_ = options_.cooldown;
  bad_steps_ = 0;
}

TensorDict ReduceLROnPlateau::state_dict() const {
  return with_shared_state({{"best", tensor(best_, DType::Float64)},
                            {"num_bad_epochs", tensor(bad_steps_)},
                            {"cooldown_counter", tensor(cooldown_left_)}});
}

void ReduceLROnPlateau::load_state_dict(const TensorDict& state) {
  load_shared_state(state_dict(), state, "rates");
  best_ = state.at("best").item();
  bad_steps_ = state.at("num_bad_epochs").item<int64_t>();
  cooldown_left_ = state.at("cooldown_counter").item<int64_t>();
}

}  // namespace spool::optim
