// What a derivative is handed.
#include "spool/autograd/creation.hpp"
#include "tape/entry.hpp"
#include "tensor/modes.hpp"
#include "tensor/raw.hpp"

namespace spool {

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
  if (!modes.grad_enabled) return saved.tensor;
  require(saved.output >= 0 || !saved.intermediate,
          "{}: under create_graph the derivative reads saved tensor {}, which is neither an input "
          "nor an output, and so has no history. Compute it again from those, return "
          "b.through(twin), or list it among the inputs if it is a constant",
          entry_->name, index);
  if (saved.output < 0) return saved.tensor;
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

}  // namespace spool
