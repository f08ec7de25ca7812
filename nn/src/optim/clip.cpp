#include "spool/optim/clip.hpp"

#include <cmath>

#include "parallel/shares.hpp"
#include "spool/autograd.hpp"

namespace spool::optim {
namespace {

/// Unlike `hypot`, it lets no infinity hide a NaN.
void add_to_norm(double& total, double part) {
  total = std::isnan(total + part) ? total + part : std::hypot(total, part);
}

}  // namespace

double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       const ClipOptions& options) {
  require(max_norm >= 0, "clip_grad_norm_: max_norm must not be negative, got {}", max_norm);
  std::vector<Tensor> gradients;
  double total = 0;
  double own_shares = 0;
  const Peers* peers = nullptr;
  for (const Tensor& parameter : parameters) {
    const GradientShare gradient = gradient_share(parameter);
    if (!gradient.values.defined()) continue;
    gradients.push_back(gradient.values);
    double size = norm(gradient.values).item();
    if (std::isinf(size)) size = norm(gradient.values.to(DType::Float64)).item();
    add_to_norm(gradient.peers != nullptr ? own_shares : total, size);
    if (gradient.peers != nullptr) peers = gradient.peers;
  }
  if (peers != nullptr) {
    for (const double size : peers->collect(own_shares)) add_to_norm(total, size);
  }
  require(!options.error_if_nonfinite || std::isfinite(total),
          "clip_grad_norm_: the gradients' norm is {}", total);
  const double scale = max_norm / (total + 1e-6);
  if (scale >= 1) return total;
  for (const Tensor& gradient : gradients) gradient.mul_(scale);
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  require(clip_value >= 0, "clip_grad_value_: clip_value must not be negative, got {}", clip_value);
  for (const Tensor& parameter : parameters) {
    const Tensor gradient = gradient_share(parameter).values;
    if (gradient.defined()) gradient.copy_(clamp(gradient, -clip_value, clip_value));
  }
}

}  // namespace spool::optim
