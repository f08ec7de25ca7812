#include "spool/nn/arithmetic.hpp"

#include "batch/inputs.hpp"

namespace spool::nn::detail {

Tensor beside(const char* op, const PackedSequence& batch, const PackedSequence& other) {
  require_same_lengths(op, batch.lengths(), other.lengths());
  require(batch.data().dim() == other.data().dim(), "{}: the batches' tokens have shapes {} and {}",
          op, batch.data().shape().from(1), other.data().shape().from(1));
  return other.data();
}

const Operand& beside(const char* op, const PackedSequence& batch, const Operand& other) {
  if (const Tensor* tensor = other.tensor()) {
    require(tensor->dim() < batch.data().dim(),
            "{}: a tensor of shape {} has more dims than the batch's tokens, of shape {}. "
            "For a row per sequence, use spread(rows, batch)",
            op, tensor->shape(), batch.data().shape().from(1));
  }
  return other;
}

}  // namespace spool::nn::detail
