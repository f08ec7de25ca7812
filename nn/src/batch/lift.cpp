#include "batch/inputs.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/pack.hpp"

namespace spool::nn {
Tensor data_of(const AnyInput& input) {
  if (const auto* packed = std::get_if<PackedSequence>(&input)) return packed->data();
  if (const auto* padded = std::get_if<PaddedBatch>(&input)) return padded->data();
  return std::get<Tensor>(input);
}

PackedSequence to_packed(const AnyInput& input, const TimeOptions& options) {
  if (const auto* packed = std::get_if<PackedSequence>(&input)) return *packed;
  if (const auto* padded = std::get_if<PaddedBatch>(&input)) return Packing::pack(*padded);
  const auto& bare = std::get<Tensor>(input);
  require(bare.dim() > 0, "expected a sequence or a batch of them, got a 0-dim tensor");
  return bare.dim() <= 2 ? PackedSequence(bare, {bare.size(0)})
                         : Packing::pack(without_padding(bare, options.batch_first));
}

Tensor like(const Tensor& model, const PackedSequence& packed, const TimeOptions& options) {
  if (model.dim() <= 2) {
    require(packed.size() == 1, "like: a bare {} tensor is one sequence, but the result has {}",
            model.shape(), packed.size());
    return packed.data();
  }
  require(packed.batch_sizes().empty() || packed.batch_sizes().back() == packed.size(),
          "like: the result's lengths differ, which a bare tensor cannot show; pass a batch");
  return like(without_padding(model, options.batch_first), packed).data();
}

PaddedBatch like(const PaddedBatch& model, const PackedSequence& packed,
                 const TimeOptions& /*options*/) {
  if (model.lengths() == packed.lengths()) return Packing::pad(model, packed.data(), 0);
  return pad_packed_sequence(
      packed, {.batch_first = model.batch_first(), .padding_side = model.padding_side()});
}

PackedSequence like(const PackedSequence& /*model*/, const PackedSequence& packed,
                    const TimeOptions& /*options*/) {
  return packed;
}

Tensor TokenLayer::operator()(const Tensor& input) const try {
  return forward(input);
} catch (const Error& error) {
  rethrow_with_name(error);
}

PackedSequence SequenceLayer::named_forward(const PackedSequence& x) const try {
  return forward(x);
} catch (const Error& error) {
  rethrow_with_name(error);
}

Tensor TokenLayer::forward_tokens(const Tensor& tokens) const try {
  require(
      tokens.dim() > mixed_dims(),
      "the layer works over the last {} dims of a token, but this batch's tokens have shape {}; "
      "embed them, or give them a feature dim",
      mixed_dims(), tokens.shape().from(1));
  return forward(tokens);
} catch (const Error& error) {
  rethrow_with_name(error);
}

void detail::SlidingLayer::require_layout(const AnyInput& input) const try {
  const Tensor* bare = std::get_if<Tensor>(&input);
  if (has_layout_ || bare == nullptr) return;
  require(bare->dim() <= 2,
          "{}: a bare tensor of shape {} could have its batch or its steps first. Set .batch_first "
          "to true for [batch, steps, channels], or to false for [steps, batch, channels]",
          name_, bare->shape());
} catch (const Error& error) {
  rethrow_with_name(error);
}

}  // namespace spool::nn
