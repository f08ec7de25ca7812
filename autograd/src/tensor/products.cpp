#include <optional>

#include "kernels/product.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

/// The last two dims as BLAS reads them, if it can without a copy.
std::optional<kernels::Matrix> as_matrix(const Tensor& x) {
  const TensorImpl& t = impl(x);
  const size_t last = t.shape.size() - 1;
  for (const bool transposed : {false, true}) {
    const size_t along = transposed ? last - 1 : last;
    const size_t across = transposed ? last : last - 1;
    const int64_t stride =
        t.shape[across] <= 1 || t.numel == 0 ? t.shape[along] : t.strides[across];
    if ((t.strides[along] == 1 || t.shape[along] <= 1 || t.numel == 0) &&
        stride >= t.shape[along]) {
      return kernels::Matrix{in(x), stride, transposed};
    }
  }
  return std::nullopt;
}

/// Where matrix number `index` starts.
int64_t offset_of(const TensorImpl& x, int64_t index) {
  int64_t offset = 0;
  for (size_t dim = x.shape.size() - 2; dim-- > 0 && x.numel > 0;) {
    offset += index % x.shape[dim] * x.strides[dim];
    index /= x.shape[dim];
  }
  return offset;
}

}  // namespace

void matmul_into(const Tensor& a, const Tensor& b, const Tensor& result, bool accumulate) {
  const auto left = as_matrix(a);
  const auto right = as_matrix(b);
  if (!left || !right)
    return matmul_into(left ? a : clone(a), right ? b : clone(b), result, accumulate);

  const DType dtype = result.dtype();
  const int64_t rows = result.size(-2);
  const int64_t columns = result.size(-1);
  for (int64_t i = 0; i * rows * columns < result.numel(); ++i) {
    kernels::Product product{rows,    columns,   a.size(-1),
                             *left,   *right,    out(result).plus(i * rows * columns, dtype),
                             columns, accumulate};
    product.a.data = left->data.plus(offset_of(impl(a), i), dtype);
    product.b.data = right->data.plus(offset_of(impl(b), i), dtype);
    kernels::multiply(dtype, product);
  }
}

}  // namespace spool::raw
