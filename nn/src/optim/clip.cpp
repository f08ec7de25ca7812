#include "spool/optim/clip.hpp"

#include <cmath>

#include "spool/autograd.hpp"

namespace spool::optim {

double clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       const ClipOptions& options) {
  require(max_norm >= 0, "clip_grad_norm_: max_norm must not be negative, got {}", max_norm);
  std::vector<Tensor> gradients;
  double total = 0;
  for (const Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    gradients.push_back(parameter.grad());
    double size = norm(gradients.back()).item();
    if (std::isinf(size)) size = norm(gradients.back().to(DType::Float64)).item();
    total = std::isnan(total + size) ? total + size : std::hypot(total, size);
  }
  require(!options.error_if_nonfinite || std::isfinite(total),
          "clip_grad_norm_: the gradients' norm is {}", total);
  const double scale = max_norm / (total + 1e-6);
  if (scale >= 1) return total;
  for (const Tensor& gradient : gradients) gradient.mul_(scale);
  return total;
}

}  // namespace spool::optim
