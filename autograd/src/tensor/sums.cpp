#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

/// Reduces each run of neighbouring dims in one pass, the innermost first.
Tensor reduce_to(Fold op, const Tensor& x, const Dims& shape, bool must_be_new) {
  Dims current = x.shape();
  const size_t added = current.size() - shape.size();
  const auto collapses = [&](size_t dim) { return dim < added || shape[dim - added] == 1; };
  Tensor result = contiguous(x);
  const auto pass = [&](kernels::Axis axis) {
    const Tensor reduced = empty(current, kernels::folded_dtype(op, result.dtype()));
    kernels::fold(op, result.dtype(), axis, in(result), out(reduced));
    result = reduced;
    must_be_new = false;
    if (op == Fold::Squares) op = Fold::Sum;
  };
  for (size_t end = current.size(); end > 0;) {
    size_t begin = end;
    while (begin > 0 && collapses(begin - 1)) --begin;
    const kernels::Axis axis{current.first(begin).product(),
                             current.first(end).from(begin).product(), current.from(end).product()};
    if (axis.size != 1) {
      for (size_t dim = begin; dim < end; ++dim) current[dim] = 1;
      pass(axis);
    }
    end = begin == 0 ? 0 : begin - 1;
  }
  if (must_be_new) {
    result = op == Fold::Squares ? binary("norm", Function::mul, result, result)
                                 : convert(result, kernels::folded_dtype(op, x.dtype()));
  }
  return reshape(result, shape);
}

}  // namespace

Tensor fold_to(Fold op, const Tensor& x, const Dims& shape) {
  return reduce_to(op, x, shape, true);
}

Tensor sum_to(const Tensor& x, const Dims& shape) { return reduce_to(Fold::Sum, x, shape, false); }

}  // namespace spool::raw
