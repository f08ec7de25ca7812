#include "spool/autograd.hpp"

namespace spool {
namespace {

std::string norms(const std::vector<Tensor>& gradients) {
  std::string text;
  for (const Tensor& gradient : gradients) {
    if (gradient.defined())
      text += fmt::format("{}{:.4g}", text.empty() ? "" : ", ", norm(gradient.detach()).item());
  }
  return text;
}

}  // namespace

std::string to_string(const BackwardStep& step) {
  std::vector<Tensor> outgoing;
  for (const Gradient& share : step.shares) outgoing.push_back(share.values);
  return fmt::format("%{:<3} {:<14} gradient norm in: {:<10} out: {}", step.index, step.name,
                     norms(step.incoming), norms(outgoing));
}

BackwardObserver::BackwardObserver()
    : callback_([](const BackwardStep& step) { fmt::print("{}\n", step); }) {}

}  // namespace spool
