#pragma once

#include "spool/nn/attention.hpp"
#include "spool/nn/normalization.hpp"

/// @file
/// Transformer layers and stacks. attention.hpp describes their masks.

namespace spool::nn {

enum class Activation : uint8_t { ReLU, GELU };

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

/// What encoder and decoder layers share.
class TransformerLayer : public Module {
 public:
  void visit(Visitor& v) override;

  MultiheadAttention self_attn;
  std::optional<MultiheadAttention> multihead_attn;  ///< in a decoder
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  std::optional<LayerNorm> norm3;  ///< in a decoder

 protected:
  TransformerLayer(int64_t d_model, int64_t nhead, const TransformerOptions& options);
  /// Adds `block`'s output to the rows `x`.
  Tensor residual(const Tensor& x, const LayerNorm& norm,
                  const std::function<Tensor(const Tensor&)>& block) const;
  Tensor feed_forward(const Tensor& x, const LayerNorm& norm) const;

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

 private:
  friend class TransformerDecoder;
  static PackedSequence run(std::span<const TransformerDecoderLayer> layers, const AnyInput& tgt,
                            const AnyInput& memory, const DecoderOptions& options);
};

/// Layers that each have their own first weights.
template <class Layer>
class TransformerStack : public Module {
 public:
  TransformerStack(int64_t d_model, int64_t nhead, int64_t num_layers,
                   const TransformerOptions& options = {})
      : batch_first_(options.batch_first) {
    require(num_layers > 0, "Transformer: num_layers must be positive, got {}", num_layers);
    while (std::ssize(layers) < num_layers) layers.emplace_back(d_model, nhead, options);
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
};

class TransformerDecoder : public TransformerStack<TransformerDecoderLayer> {
 public:
  using TransformerStack::TransformerStack;

  template <Input X>
  X operator()(const X& tgt, const AnyInput& memory, const DecoderOptions& options = {}) const {
    return finish(tgt, TransformerDecoderLayer::run(layers, tgt, memory, options));
  }
};

}  // namespace spool::nn
