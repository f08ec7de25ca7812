#include "spool/optim/averaging.hpp"

#include "spool/autograd.hpp"
#include "training/settings.hpp"

namespace spool::optim {

AveragedModel::AveragedModel(nn::Module& average, const AveragedModelOptions& options)
    : parameters_(average.named_parameters()),
      buffers_(average.named_buffers()),
      options_(options) {
  require(!nn::detail::Members::has_frozen_matrix(average),
          "AveragedModel: the average has frozen matrices, which never change; average the LoRA "
          "instead");
  const double decay = options.decay.value_or(0);
  require(decay >= 0 && decay <= 1, "AveragedModel: decay must be from 0 to 1, got {}", decay);
}

void AveragedModel::update_parameters(const nn::Module& model) {
  const NoGrad guard;
  const TensorDict now = model.state_dict();
  const auto weights = model.named_parameters();
  const size_t count = weights.size() + model.named_buffers().size();
  require(count == parameters_.size() + buffers_.size(),
          "AveragedModel: the model has {} tensors, but the average has {}", count,
          parameters_.size() + buffers_.size());
  require(weights.empty() || parameters_.empty() ||
              !weights.back().second.is(parameters_.back().second),
          "AveragedModel: the average must be a second model, with weights of its own");
  for (const auto* tensors : {&parameters_, &buffers_}) {
    for (const auto& [name, average] : *tensors) {
      require(now.contains(name) && now.at(name).shape() == average.shape(),
              "AveragedModel: the model has no \"{}\" of shape {}, as the average has", name,
              average.shape());
    }
  }
  const double share = options_.decay ? 1 - *options_.decay : 1 / static_cast<double>(updates_ + 1);
  const auto follow = [&](const Tensor& average, const Tensor& latest, bool mixes) {
    // Not by their difference, which is NaN for a weight that is infinite.
    mixes = mixes && updates_ > 0 && share < 1 && is_floating(average.dtype());
    average.copy_(mixes ? where(average == latest, average, (1 - share) * average + share * latest)
                        : latest);
  };
  for (const auto& [name, average] : parameters_) follow(average, now.at(name), true);
  for (const auto& [name, average] : buffers_) follow(average, now.at(name), options_.use_buffers);
  ++updates_;
}

TensorDict AveragedModel::state_dict() const {
  TensorDict state;
  state["n_averaged"] = tensor(updates_);
  state["settings"] = settings_as_tensor(
      {options_.decay ? setting("decay", *options_.decay) : setting("decay", "none"),
       setting("use_buffers", options_.use_buffers)});
  for (const auto* tensors : {&parameters_, &buffers_}) {
    for (const auto& [name, average] : *tensors) state["module." + name] = average.detach();
  }
  return state;
}

void AveragedModel::load_state_dict(const TensorDict& state) {
  const TensorDict own = state_dict();
  check_state_dict("AveragedModel", own, under_settings_of("AveragedModel", own, state));
  const NoGrad guard;
  for (const auto& [name, average] : own) {
    if (name.starts_with("module.")) average.copy_(state.at(name));
  }
  updates_ = state.at("n_averaged").item<int64_t>();
}

}  // namespace spool::optim
