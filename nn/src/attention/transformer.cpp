#include "spool/nn/transformer.hpp"

#include "attention/arguments.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

MultiheadAttention attention_for(int64_t d_model, int64_t nhead, const TransformerOptions& o) {
  return {d_model, nhead, {.dropout = o.dropout, .bias = o.bias, .batch_first = o.batch_first}};
}

LayerNorm norm_for(int64_t d_model, const TransformerOptions& o) {
  return LayerNorm(d_model, {.eps = o.layer_norm_eps, .bias = o.bias});
}

}  // namespace

TransformerLayer::TransformerLayer(int64_t d_model, int64_t nhead,
                                   const TransformerOptions& options)
    : self_attn(attention_for(d_model, nhead, options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(norm_for(d_model, options)),
      norm2(norm_for(d_model, options)),
      options_(options) {}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerOptions& options)
    : TransformerLayer(d_model, nhead, options) {
  multihead_attn = attention_for(d_model, nhead, options);
  norm3 = norm_for(d_model, options);
}

void TransformerLayer::visit(Visitor& v) {
  v("self_attn", self_attn);
  v("multihead_attn", multihead_attn);
  v("linear1", linear1);
  v("linear2", linear2);
  v("norm1", norm1);
  v("norm2", norm2);
  v("norm3", norm3);
}

Tensor TransformerLayer::residual(const Tensor& x, const LayerNorm& norm,
                                  const std::function<Tensor(const Tensor&)>& block) const {
  const Tensor total =
      x + dropout(block(options_.norm_first ? norm(x) : x), options_.dropout, is_training());
  return options_.norm_first ? total : norm(total);
}

Tensor TransformerLayer::feed_forward(const Tensor& x, const LayerNorm& norm) const {
  return residual(x, norm, [&](const Tensor& rows) {
    const Tensor wide =
        options_.activation == Activation::ReLU ? relu(linear1(rows)) : gelu(linear1(rows));
    return linear2(dropout(wide, options_.dropout, is_training()));
  });
}

PackedSequence TransformerEncoderLayer::run(std::span<const TransformerEncoderLayer> layers,
                                            const AnyInput& input, const EncoderOptions& options) {
  require(!layers.empty(), "TransformerEncoder: it has no layers");
  const char* op = "TransformerEncoderLayer";
  const Sequences own(op, input, layers[0].options_.batch_first, options.keep);
  const AttentionOptions masks{.attn_mask = as_pair_mask(op, options.mask),
                               .is_causal = options.is_causal,
                               .bias = options.bias,
                               .keep = own.kept};
  Tensor x = own.packed.data();
  layers[0].self_attn.check_tokens(op, {x, x, x});
  for (const TransformerEncoderLayer& layer : layers) {
    x = layer.residual(x, layer.norm1, [&](const Tensor& rows) {
      return layer.self_attn.attend(op, {rows, rows, rows}, own.side, own.side, masks).output;
    });
    x = layer.feed_forward(x, layer.norm2);
  }
  return own.packed.with_data(x);
}

PackedSequence TransformerDecoderLayer::run(std::span<const TransformerDecoderLayer> layers,
                                            const AnyInput& tgt, const AnyInput& memory,
                                            const DecoderOptions& options) {
  require(!layers.empty(), "TransformerDecoder: it has no layers");
  const char* op = "TransformerDecoderLayer";
  const Sequences own(op, tgt, layers[0].options_.batch_first, options.tgt_keep);
  const Sequences other(op, memory, layers[0].options_.batch_first, options.memory_keep);
  const AttentionOptions own_masks{.attn_mask = as_pair_mask(op, options.tgt_mask),
                                   .is_causal = options.tgt_is_causal,
                                   .bias = options.tgt_bias,
                                   .keep = own.kept};
  const AttentionOptions other_masks{.attn_mask = as_pair_mask(op, options.memory_mask),
                                     .is_causal = options.memory_is_causal,
                                     .bias = options.memory_bias,
                                     .keep = other.kept};
  const Tensor recalled = other.packed.data();
  Tensor x = own.packed.data();
  layers[0].self_attn.check_tokens(op, {x, x, x});
  for (const TransformerDecoderLayer& layer : layers) {
    x = layer.residual(x, layer.norm1, [&](const Tensor& rows) {
      return layer.self_attn.attend(op, {rows, rows, rows}, own.side, own.side, own_masks).output;
    });
    x = layer.residual(x, layer.norm2, [&](const Tensor& rows) {
      return layer.multihead_attn.value()
          .attend(op, {rows, recalled, recalled}, own.side, other.side, other_masks)
          .output;
    });
    x = layer.feed_forward(x, layer.norm3.value());
  }
  return own.packed.with_data(x);
}

}  // namespace spool::nn
