#include "kernels/reduce.hpp"
#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

/// Reduces each run of neighbouring dims in one pass, the innermost first.
Tensor reduce_to(const Tensor& x, const Dims& shape, bool squares) {
  Dims current = x.shape();
  const size_t added = current.size() - shape.size();
  const auto collapses = [&](size_t dim) { return dim < added || shape[dim - added] == 1; };
  Tensor result = contiguous(x);
  for (size_t end = current.size(); end > 0;) {
    size_t begin = end;
    while (begin > 0 && collapses(begin - 1)) --begin;
    const kernels::Axis axis{current.first(begin).product(),
                             current.first(end).from(begin).product(), current.from(end).product()};
    if (axis.size != 1) {
      for (size_t dim = begin; dim < end; ++dim) current[dim] = 1;
      const Tensor reduced = empty(current, x.dtype());
      (std::exchange(squares, false) ? kernels::sum_of_squares : kernels::sum)(
          x.dtype(), axis, in(result), out(reduced));
      result = reduced;
    }
    end = begin == 0 ? 0 : begin - 1;
  }
  if (squares) result = binary("norm", Binary::Mul, result, result);
  return reshape(result, shape);
}

}  // namespace

Tensor sum_to(const Tensor& x, const Dims& shape) { return reduce_to(x, shape, false); }

Tensor sum_of_squares_to(const Tensor& x, const Dims& shape) { return reduce_to(x, shape, true); }

}  // namespace spool::raw
