// Under create_graph, adding up gradients is an op like any other.
#include "calls/apply.hpp"
#include "higher_order/gradients.hpp"
#include "tensor/raw.hpp"

namespace spool {
namespace {

using Extent = Gradient::Extent;

/// Where `gradient` goes, without its tensors, for a derivative to capture.
Gradient place_of(Gradient gradient) {
  gradient.values = Tensor{};
  gradient.index = Tensor{};
  return gradient;
}

/// The adjoint of `accumulate`: the part of `whole`, shaped `shape`, that a gradient at `place`
/// went to.
Tensor extract(const Tensor& whole, const Gradient& place, const Tensor& index, const Dims& shape) {
  if (place.extent == Extent::Whole && whole.shape() == shape) return whole;
  BuiltIn op("extract", {whole});
  op.save(index);
  const auto part = [&] {
    if (place.extent == Extent::Whole) return raw::expand(whole, shape);
    if (place.extent == Extent::Rows) return raw::take_rows(whole, place.dim, index);
    if (place.extent == Extent::Elements)
      return raw::view(whole, {shape, row_major_strides(shape), place.start});
    return raw::slice(whole, place.dim, place.start, shape[place.dim], place.step);
  };
  return op.record(part(), [place](const Backward& b) -> Gradients {
    Gradient gradient = place;
    gradient.values = b.grad();
    gradient.index = b.saved(0);
    return {gradient};
  });
}

}  // namespace

void add_recorded(GradientSum& sum, Gradient&& share, const Dims& shape) {
  sum.note_reach(share, shape);
  Tensor& total = sum.total();
  Gradient gradient = std::move(share);
  if (!total.defined() && gradient.extent == Extent::Whole && gradient.values.shape() == shape) {
    total = std::move(gradient.values);
    return;
  }
  BuiltIn op("accumulate", {total, gradient.values});
  op.save(gradient.index);
  const Gradient place = place_of(gradient);
  accumulate(total, std::move(gradient), shape);
  total = op.record(total, [place](const Backward& b) -> Gradients {
    // Passing it on in row-major order saves each earlier share from copying all of it again.
    const Tensor whole = place.extent == Extent::Elements ? b.grad().contiguous() : b.grad();
    return {whole, b.needs(1) ? extract(whole, place, b.saved(0), b.shape(1)) : Tensor{}};
  });
}

}  // namespace spool
