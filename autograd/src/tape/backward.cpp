// What a derivative is handed, and what it hands back.
#include <algorithm>

#include "spool/autograd/creation.hpp"
#include "tape/engine.hpp"
#include "tensor/raw.hpp"

namespace spool {

Gradient Gradient::region(Tensor values, int64_t dim, int64_t start, int64_t step) {
  Gradient gradient(std::move(values));
  gradient.extent = Extent::Region;
  gradient.dim = dim;
  gradient.start = start;
  gradient.step = step;
  return gradient;
}

Gradient Gradient::rows(Tensor values, int64_t dim, Tensor index) {
  Gradient gradient(std::move(values));
  gradient.extent = Extent::Rows;
  gradient.dim = dim;
  gradient.index = std::move(index);
  return gradient;
}

bool Backward::has_grad(size_t output) const {
  require(output < gradients_.size(),
          "{}: the derivative reads the gradient of output {}, but there are {}", entry_->name,
          output, gradients_.size());
  return gradients_[output].defined();
}

const Tensor& Backward::grad(size_t output) const {
  if (!has_grad(output))
    gradients_[output] = zeros(entry_->outputs[output].shape, entry_->outputs[output].dtype);
  return gradients_[output];
}

Tensor Backward::saved(size_t index) const {
  require(index < entry_->saved.size(),
          "{}: the derivative reads saved tensor {}, but {} were saved", entry_->name, index,
          entry_->saved.size());
  const Saved& saved = entry_->saved[index];
  if (saved.output < 0 || !is_grad_enabled()) return saved.tensor;
  // Without its history, a second derivative would take the output for a constant.
  Tensor output = raw::alias(saved.tensor);
  set_history(output, {entry_, static_cast<size_t>(saved.output)});
  return output;
}

Dims Backward::shape(size_t input) const {
  require(input < inputs(), "{}: the derivative reads the shape of input {}, but there are {}",
          entry_->name, input, inputs());
  return entry_->inputs[input].shape;
}

Gradients Backward::through(
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& twin) const {
  const bool create_graph = is_grad_enabled();
  const EnableGrad recording;
  Pass pass{.floor = next_position(), .retain_graph = create_graph, .create_graph = create_graph};
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < inputs(); ++i) {
    arguments.push_back(i < entry_->saved.size() ? entry_->saved[i].tensor : Tensor{});
    // A tensor that was passed twice gets its whole gradient once.
    const Edge& edge = entry_->inputs[i].edge;
    require(!needs(i) || !arguments[i].defined() || impl(arguments[i]).history == edge,
            "{}: through() needs the op to save its inputs first and in order, but saved tensor {} "
            "is not input {}",
            entry_->name, i, i);
    const bool repeats =
        std::find(pass.targets.begin(), pass.targets.end(), edge) != pass.targets.end();
    pass.targets.push_back(needs(i) && !repeats ? edge : Edge{});
  }

  const std::vector<Tensor> outputs = twin(arguments);
  require(outputs.size() == gradients_.size(),
          "{}: the op gave {} outputs, but {} when it was run again", entry_->name,
          gradients_.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!has_grad(i) || !outputs[i].requires_grad()) continue;
    require(outputs[i].shape() == grad(i).shape() && outputs[i].dtype() == grad(i).dtype(),
            "{}: output {} was {} {}, but {} {} when the op was run again", entry_->name, i,
            grad(i).dtype(), grad(i).shape(), outputs[i].dtype(), outputs[i].shape());
    pass.roots.push_back(edge_of(outputs[i]));
    pass.seeds.push_back(grad(i));
  }
  const std::vector<Tensor> gradients = run_backward(pass);
  return {gradients.begin(), gradients.end()};
}

}  // namespace spool
