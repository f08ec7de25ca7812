#include "spool/nn/transformer.hpp"

#include "attention/arguments.hpp"
#include "layers/parameters.hpp"
#include "spool/autograd.hpp"

namespace spool::nn {
namespace {

MultiheadAttention attention_for(int64_t d_model, int64_t nhead, const TransformerOptions& o,
                                 bool is_self) {
  return {d_model,
          nhead,
          {.dropout = o.attention_dropout.value_or(o.dropout),
           .bias = o.bias,
           .batch_first = o.batch_first,
           .num_kv_heads = o.num_kv_heads,
           .rope_theta = is_self ? o.rope_theta : std::nullopt,
           .window = is_self ? o.window : std::nullopt}};
}

Tensor activate(Activation activation, const Tensor& x) {
  if (activation == Activation::ReLU) return relu(x);
  return activation == Activation::GELU ? gelu(x) : silu(x);
}

}  // namespace

LayerNorm detail::norm_for(int64_t d_model, const TransformerOptions& options) {
  const bool centered = options.norm == Norm::Layer;
  return LayerNorm(
      d_model,
      {.eps = options.layer_norm_eps, .bias = options.bias && centered, .centered = centered});
}

TransformerLayer::TransformerLayer(int64_t d_model, int64_t nhead,
                                   const TransformerOptions& options)
    : self_attn(attention_for(d_model, nhead, options, true)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(detail::norm_for(d_model, options)),
      norm2(detail::norm_for(d_model, options)),
      options_(options) {
  if (options.gated) gate.emplace(d_model, options.dim_feedforward, LinearOptions{options.bias});
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerOptions& options)
    : TransformerLayer(d_model, nhead, options) {
  multihead_attn = attention_for(d_model, nhead, options, false);
  norm3 = detail::norm_for(d_model, options);
}

void TransformerLayer::visit(Visitor& v) {
  v("self_attn", self_attn);
  v("multihead_attn", multihead_attn);
  v("linear1", linear1);
  v("linear2", linear2);
  v("gate", gate);
  v("norm1", norm1);
  v("norm2", norm2);
  v("norm3", norm3);
}

Tensor TransformerLayer::residual(const Tensor& x, const LayerNorm& norm,
                                  const std::function<Tensor(const Tensor&)>& block) const {
  const Tensor total = x + dropped(block(options_.norm_first ? norm(x) : x),
                                   dropout_now("a Transformer layer", options_.dropout));
  return options_.norm_first ? total : norm(total);
}

Tensor TransformerLayer::feed_forward(const Tensor& x, const LayerNorm& norm) const {
  return residual(x, norm, [&](const Tensor& rows) {
    const Tensor wide = gate ? activate(options_.activation, (*gate)(rows)) * linear1(rows)
                             : activate(options_.activation, linear1(rows));
    return linear2(
        dropped(wide, dropout_now("a Transformer layer",
                                  options_.activation_dropout.value_or(options_.dropout))));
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
      return layer.self_attn.attend(op, {rows, rows, rows}, own, own, masks).output;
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
      return layer.self_attn.attend(op, {rows, rows, rows}, own, own, own_masks).output;
    });
    x = layer.residual(x, layer.norm2, [&](const Tensor& rows) {
      return layer.multihead_attn.value()
          .attend(op, {rows, recalled, recalled}, own, other, other_masks)
          .output;
    });
    x = layer.feed_forward(x, layer.norm3.value());
  }
  return own.packed.with_data(x);
}

template <class Layer>
Continued<PackedSequence, KeyValueCache> TransformerLayer::resume(
    std::span<const Layer> layers, const AnyInput& chunk, const KeyValueCache& cache,
    const CachedAttentionOptions& options) {
  constexpr bool decodes = std::same_as<Layer, TransformerDecoderLayer>;
  const char* op = decodes ? "TransformerDecoderLayer" : "TransformerEncoderLayer";
  require(!layers.empty(), "{}: the stack has no layers", op);
  require(cache.own_.empty() || cache.own_.size() == layers.size(),
          "{}: the cache is from {} layers, but there are {}", op, cache.own_.size(),
          layers.size());
  require(cache.memory_.size() == (decodes ? layers.size() : 0),
          "{}: the cache holds a memory for {} layers; a decoder's must start as its own "
          "remember(memory), and an encoder's empty",
          op, cache.memory_.size());
  const Sequences own(op, chunk, layers[0].options_.batch_first);
  KeyValueCache next = cache;
  next.own_.resize(layers.size());
  Tensor x = own.packed.data();
  layers[0].self_attn.check_tokens(op, {x, x, x});
  for (size_t i = 0; i < layers.size(); ++i) {
    const TransformerLayer& layer = layers[i];
    x = layer.residual(x, layer.norm1, [&](const Tensor& rows) {
      return layer.self_attn.extend(op, rows, own, next.own_[i], options.bias);
    });
    if (decodes) {
      x = layer.residual(x, layer.norm2, [&](const Tensor& rows) {
        return layer.multihead_attn.value().attend(op, rows, own, *cache.memory_[i]);
      });
    }
    x = layer.feed_forward(x, decodes ? layer.norm3.value() : layer.norm2);
  }
  return {own.packed.with_data(x), next};
}

template Continued<PackedSequence, KeyValueCache> TransformerLayer::resume(
    std::span<const TransformerEncoderLayer>, const AnyInput&, const KeyValueCache&,
    const CachedAttentionOptions&);
template Continued<PackedSequence, KeyValueCache> TransformerLayer::resume(
    std::span<const TransformerDecoderLayer>, const AnyInput&, const KeyValueCache&,
    const CachedAttentionOptions&);

void TransformerLayer::remember_in(KeyValueCache& cache, const AnyInput& memory) const {
  cache.memory_.push_back(multihead_attn.value().remember(memory, memory).memory_[0]);
}

KeyValueCache TransformerDecoderLayer::remember(const AnyInput& memory) const {
  return multihead_attn.value().remember(memory, memory);
}

KeyValueCache TransformerDecoder::remember(const AnyInput& memory) const {
  KeyValueCache cache;
  for (const TransformerDecoderLayer& layer : layers) layer.remember_in(cache, memory);
  return cache;
}

}  // namespace spool::nn
