// Accumulation: a tensor's gradient is the sum of a share from each of its uses.
#include "spool/autograd/creation.hpp"
#include "tape/backward.hpp"
#include "tensor/raw.hpp"

namespace spool {

// It writes into `total` when nobody can tell, so that T small parts cost O(T) and not O(T²).
void accumulate(Tensor& total, Gradient gradient, const Dims& shape) {
  Tensor& values = gradient.values;
  if (gradient.extent == Gradient::Extent::Whole) {
    if (impl(values).shape != shape) values = raw::sum_to(values, shape);  // undoes broadcasting
    if (!total.defined()) {
      total = std::move(values);
    } else if (take_over(total)) {
      raw::binary_into(raw::Binary::Add, total, values, total);
    } else if (take_over(values)) {
      raw::binary_into(raw::Binary::Add, total, values, values);
      total = std::move(values);
    } else {
      total = raw::binary("backward", raw::Binary::Add, total, values);
    }
    return;
  }

  const bool is_first = !total.defined();
  if (is_first) total = zeros(shape, values.dtype());
  if (!take_over(total)) total = raw::clone(total);
  if (gradient.extent == Gradient::Extent::Rows)
    return raw::add_rows(total, gradient.dim, gradient.index, values);
  const Tensor region =
      raw::slice(total, gradient.dim, gradient.start, values.size(gradient.dim), gradient.step);
  is_first ? raw::copy(values, region) : raw::binary_into(raw::Binary::Add, region, values, region);
}

void add_to_grad(Attachments& attachments, Tensor gradient) {
  const std::scoped_lock lock(attachments.mutex);
  if (!attachments.keeps_grad) return;
  // Users write to grad(), so it must share its elements with nothing, and it must own no tape.
  if (!take_over(gradient) || gradient.requires_grad()) gradient = raw::clone(gradient);
  if (attachments.grad.defined()) {
    require(attachments.grad.dtype() == gradient.dtype(),
            "backward: a leaf's dtype changed after the forward pass");
    raw::binary_into(raw::Binary::Add, gradient, attachments.grad, gradient);
  }
  attachments.grad = std::move(gradient);
  attachments.has_whole_share = true;
}

}  // namespace spool
