#include "kernels/indexing.hpp"

#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {

Tensor take_rows(const Tensor& x, size_t dim, const Tensor& index) {
  Tensor picked = empty(impl(x).shape.with(dim, index.numel()), x.dtype());
  if (x.is_contiguous() || picked.numel() * 4 >= x.numel()) {
    kernels::take_rows(x.dtype(), axis_of(impl(x).shape, dim), in(contiguous(x)),
                       index.values<int64_t>(), out(picked));
    return picked;
  }
  // A few rows of a large view are not worth a copy of it all.
  int64_t position = 0;
  for (const int64_t row : index.values<int64_t>())
    copy(slice(x, dim, row, 1), slice(picked, dim, position++, 1));
  return picked;
}

void put_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows) {
  kernels::put_rows(target.dtype(), axis_of(impl(target).shape, dim), out(target),
                    index.values<int64_t>(), in(contiguous(rows)));
}

void add_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows) {
  kernels::add_rows(target.dtype(), axis_of(impl(target).shape, dim), out(target),
                    index.values<int64_t>(), in(contiguous(rows)));
}

}  // namespace spool::raw
