// The forms that a share of a gradient can take, and whether one fits its input.
#include <algorithm>

#include "shares/sum.hpp"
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

Gradient Gradient::elements(Tensor values, int64_t start) {
  Gradient gradient(std::move(values));
  gradient.extent = Extent::Elements;
  gradient.start = start;
  return gradient;
}

void check_share(const char* op, size_t position, const Dims& shape, DType dtype,
                 const Gradient& gradient) {
  const TensorImpl& values = impl(gradient.values);
  require(values.dtype == dtype, "{}: the derivative gave a {} gradient for input {}, which is {}",
          op, values.dtype, position, dtype);
  if (gradient.extent == Gradient::Extent::Whole) {
    require(shape == values.shape || raw::broadcasts_to(shape, values.shape),
            "{}: the derivative gave a gradient of shape {} for input {}, whose shape is {}", op,
            values.shape, position, shape);
    return;
  }
  if (gradient.extent == Gradient::Extent::Product) {
    const Dims product{values.shape.back(), impl(gradient.factor).shape.back()};
    require(product == shape,
            "{}: the derivative gave a product of shape {} for input {}, whose shape is {}", op,
            product, position, shape);
    return;
  }
  if (gradient.extent == Gradient::Extent::Elements) {
    require(gradient.start >= 0 && gradient.start <= shape.product() - values.numel,
            "{}: the derivative gave {} elements from number {} on for input {}, whose shape is {}",
            op, values.numel, gradient.start, position, shape);
    return;
  }
  const auto dim = static_cast<size_t>(gradient.dim);
  bool fits = dim < shape.size() && dim < values.shape.size() &&
              values.shape.with(dim, shape[dim]) == shape;
  const auto in_range = [&](int64_t at) { return at >= 0 && at < shape[dim]; };
  if (fits && gradient.extent == Gradient::Extent::Rows) {
    const Values<int64_t> index = gradient.index.values<int64_t>();
    fits =
        std::ssize(index) == values.shape[dim] && std::all_of(index.begin(), index.end(), in_range);
  } else if (fits && values.shape[dim] > 0) {
    fits = gradient.step > 0 && in_range(gradient.start) &&
           values.shape[dim] - 1 <= (shape[dim] - 1 - gradient.start) / gradient.step;
  }
  require(fits,
          "{}: the derivative gave a part of shape {} along dim {} that does not lie in input {}, "
          "whose shape is {}",
          op, values.shape, gradient.dim, position, shape);
}

}  // namespace spool
