// Gradients as values, which can be differentiated in turn.
#include "spool/autograd/grad.hpp"

#include <algorithm>

#include "higher_order/gradients.hpp"
#include "leaves/attachments.hpp"
#include "spool/autograd/creation.hpp"
#include "tensor/modes.hpp"
#include "tensor/raw.hpp"

namespace spool {

namespace {

/// Runs a pass, and calls `f` with each target's number and its sum, unless that is empty.
void for_each_target(Pass& pass, const std::function<void(size_t, GradientSum&)>& f) {
  // Inside `batched`, the entries on the way may be other samples' too.
  pass.retain_graph = pass.retain_graph || modes.scheduler != nullptr;
  if (pass.create_graph) pass.add = add_recorded;
  std::multimap<std::pair<const Entry*, size_t>, size_t> places;
  for (size_t i = 0; i < pass.targets.size(); ++i)
    places.emplace(std::pair(pass.targets[i].entry.get(), pass.targets[i].output), i);

  pass.on_complete = [&](const std::shared_ptr<Entry>& entry, size_t output, GradientSum& sum) {
    if (sum.empty()) return;
    Attachments* attachments = entry->outputs[output].attachments.get();
    if (attachments != nullptr && entry->position >= pass.floor) run_hooks(*attachments, sum);
    for (auto [at, end] = places.equal_range({entry.get(), output}); at != end; ++at)
      f(at->second, sum);
  };
  run_backward(pass);
}

}  // namespace

std::vector<Tensor> gradients_at_targets(Pass pass) {
  std::vector<Tensor> gradients(pass.targets.size());
  for_each_target(pass, [&](size_t i, GradientSum& sum) { gradients[i] = sum.total(); });
  return gradients;
}

Gradients shares_at_targets(Pass pass) {
  Gradients shares(pass.targets.size());
  for_each_target(pass, [&](size_t i, GradientSum& sum) { shares[i] = sum.take(); });
  return shares;
}

std::vector<Tensor> grad(const TensorList& outputs, const TensorList& inputs,
                         const GradOptions& options) {
  const TensorList& seeds = options.grad_outputs;
  require(seeds.empty() || seeds.size() == outputs.size(),
          "grad: got {} grad_outputs for {} outputs", seeds.size(), outputs.size());
  if (inputs.empty()) return {};

  Pass pass{.floor = UINT64_MAX,
            .retain_graph = options.retain_graph.value_or(options.create_graph),
            .create_graph = options.create_graph};
  for (size_t i = 0; i < outputs.size(); ++i)
    pass.add_root("grad", outputs[i], seeds.empty() ? Tensor{} : seeds[i]);
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].requires_grad(),
            "grad: input {} does not require a gradient; call requires_grad_() before using it", i);
    pass.targets.push_back(edge_of(inputs[i]));
    pass.floor = std::min(pass.floor, pass.targets.back().entry->position);
  }

  std::vector<Tensor> gradients = gradients_at_targets(std::move(pass));
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined() && !gradients[i].requires_grad())  // two may be one tensor
      gradients[i] = raw::own(std::move(gradients[i]));
    if (!gradients[i].defined() && options.materialize_grads) gradients[i] = zeros_like(inputs[i]);
    require(gradients[i].defined() || options.allow_unused,
            "grad: the outputs do not depend on input {}; set .allow_unused or .materialize_grads "
            "if that is expected",
            i);
  }
  return gradients;
}

}  // namespace spool
