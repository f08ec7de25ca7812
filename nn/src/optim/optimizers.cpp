#include "spool/optim/optimizers.hpp"

#include "fused/update.hpp"
#include "spool/autograd.hpp"
#include "training/settings.hpp"

namespace spool::optim {
namespace {

/// A group's own setting, or else the optimizer's, or else PyTorch's.
template <class T>
T chosen(const std::optional<T>& own, const std::optional<T>& inherited,
         std::type_identity_t<T> fallback) {
  return own.value_or(inherited.value_or(fallback));
}

double not_negative(const char* name, double value) {
  require(value >= 0, "optimizer: {} must not be negative, got {}", name, value);
  return value;
}

/// `rule` with the rate, the step count and the momentum of this update.
template <class Rule, class Update>
Rule as_of(const Update& update, Rule rule, double Rule::* momentum) {
  rule.lr = update.lr;
  if constexpr (requires { rule.step; }) rule.step = update.step;
  rule.*momentum = update.momentum.value_or(rule.*momentum);
  return rule;
}

/// Without weight decay.
template <class Options>
AdamRule adam_rule(const Options& own, const Options& inherited) {
  const auto [beta1, beta2] =
      chosen<std::pair<double, double>>(own.betas, inherited.betas, {0.9, 0.999});
  require(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1,
          "Adam: betas must be from 0 to below 1, got {} and {}", beta1, beta2);
  return {.lr = chosen(own.lr, inherited.lr, 1e-3),
          .beta1 = beta1,
          .beta2 = beta2,
          .eps = not_negative("eps", chosen(own.eps, inherited.eps, 1e-8)),
          .weight_decay = 0,
          .decoupled = false,
          .step = 0};
}

Settings settings_of(const char* kind, const AdamRule& rule) {
  return {setting("the kind", kind), setting("beta1", rule.beta1), setting("beta2", rule.beta2),
          setting("eps", rule.eps), setting("weight_decay", rule.weight_decay)};
}

}  // namespace

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options) : defaults_(options) {
  add_param_group(parameters);
}

void SGD::add_param_group(const std::vector<Tensor>& parameters, const SGDOptions& overrides) {
  const SgdRule rule{
      .lr = chosen(overrides.lr, defaults_.lr, 1e-3),
      .momentum = not_negative("momentum", chosen(overrides.momentum, defaults_.momentum, 0)),
      .dampening = chosen(overrides.dampening, defaults_.dampening, 0),
      .weight_decay =
          not_negative("weight_decay", chosen(overrides.weight_decay, defaults_.weight_decay, 0)),
      .nesterov = chosen(overrides.nesterov, defaults_.nesterov, false),
      .step = 0,
  };
  require(!rule.nesterov || (rule.momentum > 0 && rule.dampening == 0),
          "SGD: nesterov needs a momentum, and no dampening");
  std::vector<std::string> state;
  if (rule.momentum > 0) state.emplace_back("momentum_buffer");
  const auto update = [rule](const Update& u) {
    sgd_update(as_of(u, rule, &SgdRule::momentum), u.parameter, u.gradient, u[0]);
  };
  add_group(parameters, rule.lr, state, update, Takes::Elements,
            {setting("the kind", "SGD"), setting("momentum", rule.momentum),
             setting("dampening", rule.dampening), setting("weight_decay", rule.weight_decay),
             setting("nesterov", rule.nesterov)});
}

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled)
    : defaults_(options), decoupled_(decoupled) {
  add_param_group(parameters);
}

void Adam::add_param_group(const std::vector<Tensor>& parameters, const AdamOptions& overrides) {
  AdamRule rule = adam_rule(overrides, defaults_);
  rule.weight_decay =
      not_negative("weight_decay",
                   chosen(overrides.weight_decay, defaults_.weight_decay, decoupled_ ? 0.01 : 0));
  rule.decoupled = decoupled_;
  std::vector<std::string> state{"exp_avg", "exp_avg_sq"};
  if (chosen(overrides.amsgrad, defaults_.amsgrad, false)) state.emplace_back("max_exp_avg_sq");
  const auto update = [rule](const Update& u) {
    adam_update(as_of(u, rule, &AdamRule::beta1), u.parameter, u.gradient, u[0], u[1], u[2]);
  };
  Settings settings = settings_of(decoupled_ ? "AdamW" : "Adam", rule);
  settings.insert(setting("amsgrad", state.size() == 3));
  add_group(parameters, rule.lr, state, update, Takes::Elements, settings);
}

SparseAdam::SparseAdam(const std::vector<Tensor>& parameters, const SparseAdamOptions& options)
    : defaults_(options) {
  add_param_group(parameters);
}

void SparseAdam::add_param_group(const std::vector<Tensor>& parameters,
                                 const SparseAdamOptions& overrides) {
  const AdamRule rule = adam_rule(overrides, defaults_);
  const auto update = [rule](const Update& u) {
    sparse_adam_update(as_of(u, rule, &AdamRule::beta1), u.parameter, u.rows, u.gradient, u[0],
                       u[1]);
  };
  add_group(parameters, rule.lr, {"exp_avg", "exp_avg_sq"}, update, Takes::Rows,
            settings_of("SparseAdam", rule));
}

RMSprop::RMSprop(const std::vector<Tensor>& parameters, const RMSpropOptions& options)
    : defaults_(options) {
  add_param_group(parameters);
}

void RMSprop::add_param_group(const std::vector<Tensor>& parameters,
                              const RMSpropOptions& overrides) {
  const RmspropRule rule{
      .lr = chosen(overrides.lr, defaults_.lr, 1e-2),
      .alpha = not_negative("alpha", chosen(overrides.alpha, defaults_.alpha, 0.99)),
      .eps = not_negative("eps", chosen(overrides.eps, defaults_.eps, 1e-8)),
      .weight_decay =
          not_negative("weight_decay", chosen(overrides.weight_decay, defaults_.weight_decay, 0)),
      .momentum = not_negative("momentum", chosen(overrides.momentum, defaults_.momentum, 0)),
  };
  const bool centered = chosen(overrides.centered, defaults_.centered, false);
  std::vector<std::string> state{"square_avg"};
  if (rule.momentum > 0) state.emplace_back("momentum_buffer");
  if (centered) state.emplace_back("grad_avg");
  const auto update = [rule, centered](const Update& u) {
    rmsprop_update(as_of(u, rule, &RmspropRule::momentum), u.parameter, u.gradient, u[0],
                   rule.momentum > 0 ? u[1] : Tensor{}, centered ? u.state.back() : Tensor{});
  };
  add_group(parameters, rule.lr, state, update, Takes::Elements,
            {setting("the kind", "RMSprop"), setting("alpha", rule.alpha), setting("eps", rule.eps),
             setting("weight_decay", rule.weight_decay), setting("momentum", rule.momentum),
             setting("centered", centered)});
}

Adagrad::Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options)
    : defaults_(options) {
  add_param_group(parameters);
}

void Adagrad::add_param_group(const std::vector<Tensor>& parameters,
                              const AdagradOptions& overrides) {
  const double decay =
      not_negative("weight_decay", chosen(overrides.weight_decay, defaults_.weight_decay, 0));
  const double eps = not_negative("eps", chosen(overrides.eps, defaults_.eps, 1e-10));
  const auto update = [=](const Update& u) {
    const Tensor g =
        decay == 0 ? u.gradient : u.gradient + decay * where(isinf(u.parameter), 0, u.parameter);
    u[0].add_(g * g);
    u.parameter.sub_(u.lr * g / (sqrt(u[0]) + eps));
  };
  add_group(parameters, chosen(overrides.lr, defaults_.lr, 1e-2), {"sum"}, update, Takes::Elements,
            {setting("the kind", "Adagrad"), setting("weight_decay", decay), setting("eps", eps)});
}

}  // namespace spool::optim
