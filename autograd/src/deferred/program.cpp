// What running a program forward and backward have in common.
#include "deferred/program.hpp"

namespace spool::deferred {

int64_t rows_in(Step step) {
  int64_t rows = 0;
  for (const Instruction* product : step) rows += product->rows;
  return rows;
}

// Samples advance together, so one step's instruction, buffers and elements lie far from the last
// one's. Each of those is found through the one before it, and so is fetched a few steps later.
void Program::look_ahead(size_t step, int direction) const {
  const auto at = [&](ptrdiff_t distance) {
    return steps[std::min(step + static_cast<size_t>(distance * direction), steps.size() - 1)][0];
  };
  const auto for_each_place = [](const Instruction* op, const auto& f) {
    for (const Place* place : {&op->result, &op->first, &op->second}) {
      if (place->buffer >= 0) f(*place, op->width);
    }
  };
  if (std::abs(at(12) - at(0)) <= 16) return;  // in order, as in a scan, which the CPU foresees
  prefetch(at(12));
  for_each_place(at(8), [&](const Place& place, int64_t) { prefetch(&buffers[place.buffer]); });
  if (direction > 0) return;  // forward reads what it has just written
  for_each_place(at(4), [&](const Place& place, int64_t width) {
    const Buffer& buffer = buffers[place.buffer];
    if (!buffer.kept) return;
    const int64_t size = element_size(buffer.dtype);
    prefetch(buffer.data + place.offset * size, std::min<size_t>(width * size, 512));
  });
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
