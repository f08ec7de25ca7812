// What running a program forward and backward have in common.
#include "deferred/program.hpp"

namespace spool::deferred {

int64_t rows_in(Step step) {
  int64_t rows = 0;
  for (const Instruction* product : step) rows += product->rows;
  return rows;
}

Tensor Program::tensor_at(const Window& window, std::byte* base) const {
  Tensor tensor = raw::view(kept, {window.shape, window.strides});
  TensorImpl& t = impl(tensor);
  t.dtype = buffers[window.start.buffer].dtype;
  t.data = base + (t.numel == 0 ? 0 : window.start.offset * element_size(t.dtype));
  return tensor;
}

void Program::gather(Step step, kernels::Out rows) const {
  const DType dtype = buffers[step[0]->result.buffer].dtype;
  for (const Instruction* product : step) {
    kernels::unary(raw::Unary::Copy, dtype, rows_at(product->first),
                   {rows, product->rows, product->width, product->width});
    rows = rows.plus(product->rows * product->width, dtype);
  }
}

void Program::multiply(const Weight& weight, bool forward, kernels::In rows, int64_t count,
                       kernels::Out result) const {
  const Window& matrix = weight.matrix;
  const Buffer& buffer = buffers[matrix.start.buffer];
  const bool transposed = weight.transposed == forward;
  const int64_t columns = matrix.shape[transposed ? 0 : 1];
  const int64_t depth = matrix.shape[transposed ? 1 : 0];
  kernels::Matrix right = raw::as_matrix(matrix.shape, matrix.strides).value_or(kernels::Matrix{});
  right.data = rows_at(matrix.start).data;
  right.transposed = right.transposed != transposed;

  kernels::Product product{count, columns, depth, {rows, depth}, right, result, columns};
  if (forward) product.bias = rows_at(weight.bias).data;
  if (buffer.version) {
    Storage& storage = *impl(buffer.tensor).storage;
    product.cache = &storage.panel_cache();
    product.version = storage.version;
  }
  kernels::multiply(buffer.dtype, product);
}

}  // namespace spool::deferred
