#pragma once

#include "spool/nn/attention.hpp"
#include "spool/nn/normalization.hpp"

/// @file
/// Transformer layers and stacks. attention.hpp describes their masks.

namespace spool::nn {

enum class Activation : uint8_t { ReLU, GELU, SiLU };
enum class Norm : uint8_t { Layer, RMS };

struct TransformerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  Activation activation = Activation::ReLU;
  double layer_norm_eps = 1e-5;
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
  /// Normalises before each block, and not after it.
  bool norm_first = false;
  bool bias = true;
  Norm norm = Norm::Layer;
  /// The feed-forward block is `linear2(activation(gate(x)) * linear1(x))`. With SiLU, it is
  /// SwiGLU.
  bool gated = false;
  /// As in MultiheadAttentionOptions. Cross-attention takes only the first.
  std::optional<int64_t> num_kv_heads{};
  std::optional<double> rope_theta{};
  std::optional<int64_t> window{};
  /// Gives a stack a `norm` like its layers'.
  bool final_norm = false;
  /// In place of `dropout`: on the attention weights, and inside the feed-forward block.
  std::optional<double> attention_dropout{};
  std::optional<double> activation_dropout{};
};

struct EncoderOptions {
  Tensor mask{};
  bool is_causal = false;
  Tensor bias{};
  Tensor keep{};
};

struct DecoderOptions {
  Tensor tgt_mask{};
  Tensor memory_mask{};
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
  Tensor tgt_bias{};
  Tensor memory_bias{};
  Tensor tgt_keep{};
  Tensor memory_keep{};
};

namespace detail {
LayerNorm norm_for(int64_t d_model, const TransformerOptions& options);
}

/// What encoder and decoder layers share.
class TransformerLayer : public Module {
 public:
  void visit(Visitor& v) override;

  MultiheadAttention self_attn;
  std::optional<MultiheadAttention> multihead_attn;  ///< in a decoder
  Linear linear1, linear2;
  std::optional<Linear> gate;  ///< if `gated`
  LayerNorm norm1, norm2;
  std::optional<LayerNorm> norm3;  ///< in a decoder

 protected:
  TransformerLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options);
  /// Adds `block`'s output to the rows `x`.
  Tensor residual(const Tensor& x, const LayerNorm& norm,
                  const std::function<Tensor(const Tensor&)>& block) const;
  Tensor feed_forward(const Tensor& x, const LayerNorm& norm) const;

  /// Passes a chunk through encoder or decoder layers.
  template <class Layer>
  static Continued<PackedSequence, KeyValueCache> resume(std::span<const Layer> layers,
                                                         const AnyInput& chunk,
                                                         const KeyValueCache& cache,
                                                         const CachedAttentionOptions& options);
  /// Adds this layer's keys and values of `memory` to `cache`.
  void remember_in(KeyValueCache& cache, const AnyInput& memory) const;

  TransformerOptions options_;
};

class TransformerEncoderLayer : public TransformerLayer {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options = {})
      : TransformerLayer(d_model, nhead, options) {}

  template <Input X>
  X operator()(const X& x, const EncoderOptions& options = {}) const {
    return like(x, run({this, 1}, x, options), {options_.batch_first});
  }
  /// Continues each sequence, causally.
  template <Input X, Cache C>
  Continued<X, C> operator()(const X& chunk, const C& cache,
                             const CachedAttentionOptions& options = {}) const {
    const auto [output, next] = resume(std::span(this, 1), chunk, cache, options);
    return {like(chunk, output, {options_.batch_first}), next};
  }

 private:
  friend class TransformerEncoder;
  static PackedSequence run(std::span<const TransformerEncoderLayer> layers, const AnyInput& input,
                            const EncoderOptions& options);
};

class TransformerDecoderLayer : public TransformerLayer {
 public:
  TransformerDecoderLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options = {});

  template <Input X>
  X operator()(const X& tgt, const AnyInput& memory, const DecoderOptions& options = {}) const {
    return like(tgt, run({this, 1}, tgt, memory, options), {options_.batch_first});
  }

  /// A cache of `memory`, with no target tokens yet.
  KeyValueCache remember(const AnyInput& memory) const;
  /// Continues each target, causally, from a cache that `remember` started.
  template <Input X, Cache C>
  Continued<X, C> operator()(const X& chunk, const C& cache,
                             const CachedAttentionOptions& options = {}) const {
    const auto [output, next] = resume(std::span(this, 1), chunk, cache, options);
    return {like(chunk, output, {options_.batch_first}), next};
  }

 private:
  friend class TransformerDecoder;
  static PackedSequence run(std::span<const TransformerDecoderLayer> layers, const AnyInput& tgt,
                            const AnyInput& memory, const DecoderOptions& options);
};

/// @cond
extern template Continued<PackedSequence, KeyValueCache> TransformerLayer::resume(
    std::span<const TransformerEncoderLayer>, const AnyInput&, const KeyValueCache&,
    const CachedAttentionOptions&);
/// @endcond

/// Layers that each have their own first weights.
template <class Layer>
class TransformerStack : public Module {
 public:
  TransformerStack(int64_t d_model, int64_t nhead, int64_t num_layers,
                   const TransformerOptions& options = {})
      : batch_first_(options.batch_first) {
    require(num_layers > 0, "Transformer: num_layers must be positive, got {}", num_layers);
    while (std::ssize(layers) < num_layers) layers.emplace_back(d_model, nhead, options);
    if (options.final_norm) norm = detail::norm_for(d_model, options);
  }

  void visit(Visitor& v) override {
    v("layers", layers);
    v("norm", norm);
  }

  std::vector<Layer> layers;
  /// After the last layer, if set: `encoder.norm.emplace(d_model)`.
  std::optional<LayerNorm> norm;

 protected:
  template <Input X>
  X finish(const X& input, const PackedSequence& output) const {
    return like(input, norm ? (*norm)(output) : output, {batch_first_});
  }

 private:
  bool batch_first_;
};

class TransformerEncoder : public TransformerStack<TransformerEncoderLayer> {
 public:
  using TransformerStack::TransformerStack;

  template <Input X>
  X operator()(const X& x, const EncoderOptions& options = {}) const {
    return finish(x, TransformerEncoderLayer::run(layers, x, options));
  }
  /// Continues each sequence, causally.
  template <Input X, Cache C>
  Continued<X, C> operator()(const X& chunk, const C& cache,
                             const CachedAttentionOptions& options = {}) const {
    const auto [output, next] =
        TransformerEncoderLayer::resume(std::span(layers), chunk, cache, options);
    return {finish(chunk, output), next};
  }
};

class TransformerDecoder : public TransformerStack<TransformerDecoderLayer> {
 public:
  using TransformerStack::TransformerStack;

  template <Input X>
  X operator()(const X& tgt, const AnyInput& memory, const DecoderOptions& options = {}) const {
    return finish(tgt, TransformerDecoderLayer::run(layers, tgt, memory, options));
  }

  /// A cache of `memory`, with no target tokens yet.
  KeyValueCache remember(const AnyInput& memory) const;
  /// Continues each target, causally, from a cache that `remember` started.
  template <Input X, Cache C>
  Continued<X, C> operator()(const X& chunk, const C& cache,
                             const CachedAttentionOptions& options = {}) const {
    const auto [output, next] =
        TransformerDecoderLayer::resume(std::span(layers), chunk, cache, options);
    return {finish(chunk, output), next};
  }
};

}  // namespace spool::nn
