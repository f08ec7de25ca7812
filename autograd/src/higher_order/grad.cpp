// Gradients as values, which can be differentiated in turn.
#include "spool/autograd/grad.hpp"

#include <algorithm>

#include "deferred/defer.hpp"
#include "spool/autograd/creation.hpp"
#include "tape/backward.hpp"
#include "tensor/raw.hpp"

namespace spool {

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
    deferred::require_whole_gradient("grad", pass.targets.back());
    pass.floor = std::min(pass.floor, pass.targets.back().entry->position);
  }

  std::vector<Tensor> gradients = run_backward(pass);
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
