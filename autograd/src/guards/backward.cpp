// What a backward pass refuses.
#include <algorithm>

#include "tape/seams.hpp"
#include "tensor/raw.hpp"

namespace spool {

void check_root(const char* op, const Tensor& output, const Tensor& seed) {
  require(output.requires_grad(),
          "{}: the tensor has no history: nothing that it was computed from requires a gradient, "
          "or it was computed under NoGrad",
          op);
  if (seed.defined()) {
    require(seed.shape() == output.shape() && seed.dtype() == output.dtype(),
            "{}: a {} {} output needs a gradient like itself, got {} {}", op, output.dtype(),
            output.shape(), seed.dtype(), seed.shape());
  } else {
    require(
        output.numel() == 1,
        "{}: expected one element, got shape {}; take its sum() or mean(), or pass its gradient",
        op, output.shape());
  }
}

void check_runnable(const Entry& entry, bool create_graph) {
  require(!create_graph || !entry.differentiable_once,
          "grad: {} is differentiable only once, so create_graph cannot pass through it",
          entry.name);
  for (const Saved& saved : entry.saved) {
    if (!saved.tensor.defined()) continue;
    require(impl(saved.tensor).storage->version == saved.version,
            "backward: a tensor of shape {} that {} saved has been written to since. "
            "Call backward() before the write or the optimizer's step",
            impl(saved.tensor).shape, entry.name);
  }
}

void check_gradient(const Entry& entry, size_t position, const Gradient& gradient) {
  const char* const op = entry.name;
  const Input& input = entry.inputs[position];
  const TensorImpl& values = impl(gradient.values);
  require(values.dtype == input.dtype,
          "{}: the derivative gave a {} gradient for input {}, which is {}", op, values.dtype,
          position, input.dtype);
  if (gradient.extent == Gradient::Extent::Whole) {
    require(input.shape == values.shape || raw::broadcasts_to(input.shape, values.shape),
            "{}: the derivative gave a gradient of shape {} for input {}, whose shape is {}", op,
            values.shape, position, input.shape);
    return;
  }
  if (gradient.extent == Gradient::Extent::Product) {
    const Dims shape{values.shape.back(), impl(gradient.factor).shape.back()};
    require(shape == input.shape,
            "{}: the derivative gave a product of shape {} for input {}, whose shape is {}", op,
            shape, position, input.shape);
    return;
  }
  const auto dim = static_cast<size_t>(gradient.dim);
  bool fits = dim < input.shape.size() && dim < values.shape.size() &&
              values.shape.with(dim, input.shape[dim]) == input.shape;
  const auto in_range = [&](int64_t at) { return at >= 0 && at < input.shape[dim]; };
  if (fits && gradient.extent == Gradient::Extent::Rows) {
    const Values<int64_t> index = gradient.index.values<int64_t>();
    fits =
        std::ssize(index) == values.shape[dim] && std::all_of(index.begin(), index.end(), in_range);
  } else if (fits && values.shape[dim] > 0) {
    fits = gradient.step > 0 && in_range(gradient.start) &&
           values.shape[dim] - 1 <= (input.shape[dim] - 1 - gradient.start) / gradient.step;
  }
  require(fits,
          "{}: the derivative gave a part of shape {} along dim {} that does not lie in input {}, "
          "whose shape is {}",
          op, values.shape, gradient.dim, position, input.shape);
}

}  // namespace spool
