#include "tape/accumulate.hpp"

#include <algorithm>

#include "spool/autograd/creation.hpp"
#include "tape/thread_state.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

using Extent = Gradient::Extent;

Tensor region_of(const Tensor& whole, const Gradient& place, const Dims& shape) {
  return raw::slice(whole, place.dim, place.start, shape[place.dim], place.step);
}

/// Writes into `total` when nobody can tell, so that T small parts cost O(T) and not O(T²).
void add(Tensor& total, Gradient gradient, const Dims& shape) {
  Tensor& values = gradient.values;
  if (gradient.extent == Extent::Whole) {
    if (impl(values).shape != shape) values = raw::sum_to(values, shape);
    if (!total.defined()) {
      total = std::move(values);
      return;
    }
    if (!is_exclusive(total)) std::swap(total, values);
    if (!is_exclusive(total)) {
      total = raw::binary("backward", raw::Binary::Add, total, values);
      return;
    }
    return raw::binary_into(raw::Binary::Add, total, values, total);
  }

  if (!total.defined()) total = zeros(shape, values.dtype());
  if (!is_exclusive(total)) total = raw::clone(total);
  if (gradient.extent == Extent::Rows)
    return raw::add_rows(total, gradient.dim, gradient.index, values);
  const Tensor region = region_of(total, gradient, impl(values).shape);
  raw::binary_into(raw::Binary::Add, region, values, region);
}

/// Where `gradient` goes, without its tensors, for a derivative to capture.
Gradient place_of(Gradient gradient) {
  gradient.values = Tensor{};
  gradient.index = Tensor{};
  return gradient;
}

/// The adjoint of `add`: the part of `whole`, shaped `shape`, that a gradient at `place` went to.
Tensor extract(const Tensor& whole, const Gradient& place, const Tensor& index, const Dims& shape) {
  if (place.extent == Extent::Whole && whole.shape() == shape) return whole;
  Primitive op("extract", {whole});
  op.save(index);
  const Tensor part = place.extent == Extent::Whole    ? raw::expand(whole, shape)
                      : place.extent == Extent::Region ? region_of(whole, place, shape)
                                                       : raw::take_rows(whole, place.dim, index);
  return op.record(part, [place](const Backward& b) -> Gradients {
    Gradient gradient = place;
    gradient.values = b.grad();
    gradient.index = b.saved(0);
    return {gradient};
  });
}

}  // namespace

bool is_exclusive(const Tensor& tensor) {
  const TensorImpl& t = impl(tensor);
  return handle_count(tensor) == 1 && t.storage.use_count() == 1 && t.contiguous &&
         t.storage->bytes() == t.numel * element_size(t.dtype);
}

void check_gradient(const char* op, size_t position, const Input& input, const Gradient& gradient) {
  const TensorImpl& values = impl(gradient.values);
  require(values.dtype == input.dtype,
          "{}: the derivative gave a {} gradient for input {}, which is {}", op, values.dtype,
          position, input.dtype);
  if (gradient.extent == Extent::Whole) {
    require(raw::broadcasts_to(input.shape, values.shape),
            "{}: the derivative gave a gradient of shape {} for input {}, whose shape is {}", op,
            values.shape, position, input.shape);
    return;
  }
  const auto dim = static_cast<size_t>(gradient.dim);
  bool fits = dim < input.shape.size() && dim < values.shape.size() &&
              values.shape.with(dim, input.shape[dim]) == input.shape;
  const auto in_range = [&](int64_t at) { return at >= 0 && at < input.shape[dim]; };
  if (fits && gradient.extent == Extent::Rows) {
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

void accumulate(Tensor& total, Gradient gradient, const Dims& shape) {
  if (!grad_enabled) return add(total, std::move(gradient), shape);
  if (!total.defined() && gradient.extent == Extent::Whole && gradient.values.shape() == shape) {
    total = std::move(gradient.values);
    return;
  }
  Primitive op("accumulate", {total, gradient.values});
  op.save(gradient.index);
  const Gradient place = place_of(gradient);
  add(total, std::move(gradient), shape);
  total = op.record(total, [place](const Backward& b) -> Gradients {
    return {b.grad(), b.needs(1) ? extract(b.grad(), place, b.saved(0), b.shape(1)) : Tensor{}};
  });
}

}  // namespace spool
