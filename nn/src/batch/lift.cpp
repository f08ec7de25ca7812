#include "batch/packing.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

PaddedBatch without_padding(const Tensor& x, bool batch_first) {
  const std::vector<int64_t> lengths(x.size(batch_first ? 0 : 1), x.size(batch_first ? 1 : 0));
  return {x, lengths, {.batch_first = batch_first}};
}

}  // namespace

PackedSequence to_packed(const AnyInput& input, bool batch_first) {
  if (const auto* packed = std::get_if<PackedSequence>(&input)) return *packed;
  if (const auto* padded = std::get_if<PaddedBatch>(&input)) return Packing::pack(*padded);
  const auto& bare = std::get<Tensor>(input);
  require(bare.dim() > 0, "expected a sequence or a batch of them, got a 0-dim tensor");
  return bare.dim() <= 2 ? PackedSequence(bare, {bare.size(0)})
                         : Packing::pack(without_padding(bare, batch_first));
}

Tensor like(const Tensor& model, const PackedSequence& packed, bool batch_first) {
  if (model.dim() > 2) return like(without_padding(model, batch_first), packed).data();
  require_same_lengths("like", {model.size(0)}, packed.lengths());
  return packed.data();
}

PaddedBatch like(const PaddedBatch& model, const PackedSequence& packed, bool /*batch_first*/) {
  require_same_lengths("like", model.lengths(), packed.lengths());
  return Packing::pad(model, packed.data(), 0);
}

PackedSequence like(const PackedSequence& /*model*/, const PackedSequence& packed,
                    bool /*batch_first*/) {
  return packed;
}

Tensor TokenLayer::forward_tokens(const Tensor& tokens) const {
  require(
      tokens.dim() > mixed_dims(),
      "the layer works over the last {} dims of a token, but this batch's tokens have shape {}; "
      "embed them, or give them a feature dim",
      mixed_dims(), tokens.shape().from(1));
  return forward(tokens);
}

}  // namespace spool::nn
