#include "kernels/along/indexing.hpp"

#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {

Tensor take_rows(const Tensor& x, size_t dim, const Tensor& index) {
  Tensor picked = empty(impl(x).shape.with(dim, index.numel()), x.dtype());
  if (x.is_contiguous() || picked.numel() * 4 >= x.numel()) {
    const Values<int64_t> positions = index.values<int64_t>();
    kernels::move_rows(Move::Take, x.dtype(), axis_of(impl(x).shape, dim), out(contiguous(x)),
                       positions, out(picked));
    return picked;
  }
  // A few rows of a large view are not worth a copy of it all.
  int64_t position = 0;
  for (const int64_t row : index.values<int64_t>())
    copy(slice(x, dim, row, 1), slice(picked, dim, position++, 1));
  return picked;
}

void put_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows) {
  const Values<int64_t> positions = index.values<int64_t>();
  kernels::move_rows(Move::Put, target.dtype(), axis_of(impl(target).shape, dim), out(target),
                     positions, out(contiguous(rows)));
}

void add_rows(const Tensor& target, size_t dim, const Tensor& index, const Tensor& rows) {
  const Values<int64_t> positions = index.values<int64_t>();
  kernels::move_rows(Move::Add, target.dtype(), axis_of(impl(target).shape, dim), out(target),
                     positions, out(contiguous(rows)));
}

bool move_elements(Move op, const Tensor& x, size_t dim, const Tensor& index,
                   const Tensor& values) {
  return kernels::move_elements(op, x.dtype(), impl(index).shape, dim, impl(x).shape[dim],
                                {out(x), impl(x).strides}, {in(index), impl(index).strides},
                                {out(values), impl(values).strides});
}

Tensor true_positions(const Tensor& mask) {
  const Tensor flags = contiguous(mask);
  const auto count = fold_to(Fold::Sum, flags, {}).item<int64_t>();
  Tensor positions = empty({count}, DType::Int64);
  kernels::true_positions(in(flags),
                          {static_cast<int64_t*>(out(positions)), static_cast<size_t>(count)});
  return positions;
}

}  // namespace spool::raw
