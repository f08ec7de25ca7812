#include "spool/autograd/creation.hpp"
#include "tensor/raw.hpp"

namespace spool::raw {
namespace {

std::optional<kernels::Matrix> matrix_in(const Tensor& x) {
  std::optional<kernels::Matrix> matrix = as_matrix(impl(x).shape, impl(x).strides);
  if (matrix) matrix->data = in(x);
  return matrix;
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

std::optional<kernels::Matrix> as_matrix(const Dims& shape, const Dims& strides) {
  const size_t last = shape.size() - 1;
  const bool is_empty = std::ranges::find(shape, 0) != shape.end();
  for (const bool transposed : {false, true}) {
    const size_t along = transposed ? last - 1 : last;
    const size_t across = transposed ? last : last - 1;
    const int64_t stride = shape[across] <= 1 || is_empty ? shape[along] : strides[across];
    if ((strides[along] == 1 || shape[along] <= 1 || is_empty) && stride >= shape[along])
      return kernels::Matrix{{}, stride, transposed};
  }
  return std::nullopt;
}

Tensor times_matrix(const Tensor& x, const Tensor& matrix, bool transposed, const Tensor& bias) {
  const TensorImpl& from = impl(x);
  const int64_t depth = from.shape.back();
  std::optional<kernels::Matrix> right = matrix_in(matrix);
  if (!right) return times_matrix(x, clone(matrix), transposed, bias);
  right->transposed = right->transposed != transposed;
  std::optional<kernels::Matrix> left;
  if (from.contiguous) {
    left = {in(x), depth};
  } else if (from.shape.size() == 2) {
    left = matrix_in(x);
  }
  if (!left) return times_matrix(clone(x), matrix, transposed, bias);

  const int64_t columns = impl(matrix).shape[transposed ? 0 : 1];
  Tensor y = empty(from.shape.with(from.shape.size() - 1, columns), from.dtype);
  Storage& storage = *impl(matrix).storage;
  kernels::multiply(from.dtype, {impl(y).numel / std::max<int64_t>(columns, 1), columns, depth,
                                 *left, *right, out(y), columns, false, in(contiguous(bias)),
                                 &storage.panel_cache(), storage.version});
  return y;
}

void matmul_into(const Tensor& a, const Tensor& b, const Tensor& result, bool accumulate) {
  const auto left = matrix_in(a);
  const auto right = matrix_in(b);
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
