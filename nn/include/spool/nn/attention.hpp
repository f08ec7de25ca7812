#pragma once

#include "spool/nn/layers.hpp"
#include "spool/nn/positions.hpp"

namespace spool::nn::detail {
struct Sequences;
}

/// @file
/// Attention stays within each sequence, so padding needs no mask. Sequence `i` of the queries
/// attends to sequence `i` of the keys, and the two may be of different kinds and lengths.
///
/// A mask is Bool or Int64, where true or 1 keeps, and a bias is added to the scores. Either is
/// `[queries, keys]`, `[batch, queries, keys]` or `[batch, heads, queries, keys]`, where any size
/// may be 1. Its steps are a padded batch's own columns, or those of a packed one padded on the
/// right. A query that sees no key attends to nothing.
///
/// `keep` is a mask on the keys alone, laid out like their tokens. One that it leaves out is never
/// attended to, and where it is also a query it counts as zeros.

namespace spool::nn {

struct ScaledDotProductOptions {
  Tensor attn_mask{};
  double dropout_p = 0;
  /// Each sequence's query `i` sees its keys 0 to `i` only.
  bool is_causal = false;
  /// `1 / sqrt(features)` unless set.
  std::optional<double> scale{};
  Tensor bias{};
  Tensor keep{};
  /// Keys and values may have fewer heads, each of which serves a run of the queries' heads.
  bool enable_gqa = false;
  /// Query `i` sees key `j` only if `|i - j| < window`. The other pairs cost nothing.
  std::optional<int64_t> window{};
};

/// As in PyTorch: `[..., queries, features]`, `[..., keys, features]` and `[..., keys, values]`.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const ScaledDotProductOptions& options = {});
/// On batches, whose tokens are `[features]` or `[heads, features]`. A bare key or value is read as
/// above.
PackedSequence scaled_dot_product_attention(const PackedSequence& query, const AnyInput& key,
                                            const AnyInput& value,
                                            const ScaledDotProductOptions& options = {});
PaddedBatch scaled_dot_product_attention(const PaddedBatch& query, const AnyInput& key,
                                         const AnyInput& value,
                                         const ScaledDotProductOptions& options = {});

struct MultiheadAttentionOptions {
  /// On the weights, in training.
  double dropout = 0;
  bool bias = true;
  /// The keys' and the values' features, if they are not `embed_dim`.
  std::optional<int64_t> kdim{};
  std::optional<int64_t> vdim{};
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
  /// Heads of keys and values, if fewer than `num_heads`: grouped-query attention.
  std::optional<int64_t> num_kv_heads{};
  /// Gives queries and keys RotaryPositions with this theta.
  std::optional<double> rope_theta{};
  /// Query `i` sees key `j` only if `|i - j| < window`. A cache lets older keys go.
  std::optional<int64_t> window{};
};

/// A template, so that `layer(x, {})` still means the options.
template <class T>
concept Cache = std::same_as<T, KeyValueCache>;

struct CachedAttentionOptions {
  /// Its queries are the chunk's steps, and its keys count from each sequence's first token.
  Tensor bias{};
};

struct AttentionOptions {
  /// PyTorch's `[batch × heads, queries, keys]` works too.
  Tensor attn_mask{};
  /// For `with_weights`: whether to give the mean of the heads.
  bool average_attn_weights = true;
  bool is_causal = false;
  Tensor bias{};
  Tensor keep{};
};

template <Input X>
struct AttentionResult {
  X output;
  /// `[batch, queries, keys]` or `[batch, heads, queries, keys]`, laid out as a mask is, with 0 in
  /// the padding. A bare `[steps, features]` query gives no batch dim.
  Tensor weights;
};

class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});
  void visit(Visitor& v) override;

  // An AnyInput made by the caller would hold `h` until the end of `h += attention(h, h, h)`.
  template <Input X, std::convertible_to<AnyInput> K, std::convertible_to<AnyInput> V>
  X operator()(const X& query, const K& key, const V& value,
               const AttentionOptions& options = {}) const {
    return like(query, run(query, key, value, options, false).output, {options_.batch_first});
  }
  /// Self-attention.
  template <Input X>
  X operator()(const X& x, const AttentionOptions& options = {}) const {
    return (*this)(x, x, x, options);
  }

  /// Causal self-attention that continues each sequence.
  template <Input X, Cache C>
  Continued<X, C> operator()(const X& chunk, const C& cache,
                             const CachedAttentionOptions& options = {}) const {
    const auto [output, next] = run(chunk, cache, options);
    return {like(chunk, output, {options_.batch_first}), next};
  }

  /// Cross-attention in two halves, so that keys and values are projected once for many queries.
  KeyValueCache remember(const AnyInput& key, const AnyInput& value) const;
  template <Input X>
  X recall(const X& query, const KeyValueCache& memory) const {
    return like(query, run(query, memory), {options_.batch_first});
  }

  /// This holds every weight, so its memory grows with the square of the length.
  template <Input X, std::convertible_to<AnyInput> K, std::convertible_to<AnyInput> V>
  AttentionResult<X> with_weights(const X& query, const K& key, const V& value,
                                  const AttentionOptions& options = {}) const {
    const auto [output, weights] = run(query, key, value, options, true);
    return {like(query, output, {options_.batch_first}), weights};
  }
  template <Input X>
  AttentionResult<X> with_weights(const X& x, const AttentionOptions& options = {}) const {
    return with_weights(x, x, x, options);
  }

  /// The features of the projected queries, keys and values.
  std::vector<int64_t> projected_widths() const { return widths_; }

  /// `[3 × embed_dim, embed_dim]`, with fewer rows for keys and values if they have fewer heads.
  /// With a `kdim` or `vdim`, the next three stand in its place.
  Tensor in_proj_weight;
  Tensor q_proj_weight, k_proj_weight, v_proj_weight;
  Tensor in_proj_bias;  ///< one for each of those rows, or undefined
  Linear out_proj;

 private:
  friend class TransformerLayer;
  friend class TransformerEncoderLayer;
  friend class TransformerDecoderLayer;

  AttentionResult<PackedSequence> run(const AnyInput& query, const AnyInput& key,
                                      const AnyInput& value, const AttentionOptions& options,
                                      bool with_weights) const;
  Continued<PackedSequence, KeyValueCache> run(const AnyInput& chunk, const KeyValueCache& cache,
                                               const CachedAttentionOptions& options) const;
  PackedSequence run(const AnyInput& query, const KeyValueCache& memory) const;

  // The same on packed rows. `op` is the user's call.
  /// `keep` is `[batch, 1, 1, keys]`.
  AttentionResult<Tensor> attend(const char* op, const std::array<Tensor, 3>& rows,
                                 const detail::Sequences& queries, const detail::Sequences& keys,
                                 const AttentionOptions& options, bool with_weights = false) const;
  /// Replaces `past`, which may be null, with a longer one.
  Tensor extend(const char* op, const Tensor& rows, const detail::Sequences& chunk,
                KeyValueCache::Rows& past, const Tensor& bias) const;
  Tensor attend(const char* op, const Tensor& rows, const detail::Sequences& queries,
                const spool::detail::CachedRows& memory) const;

  /// Of queries, keys and values, any that are undefined are passed over.
  void check_tokens(const char* op, const std::array<Tensor, 3>& rows) const;
  std::array<Tensor, 3> project(const std::array<Tensor, 3>& rows) const;
  Tensor rotate(const Tensor& heads, const detail::Sequences& sequences,
                const Offsets& offsets = {}) const;
  double weights_dropout() const { return dropout_now("MultiheadAttention", options_.dropout); }

  int64_t heads_;
  std::vector<int64_t> widths_;
  std::optional<RotaryPositions> rotary_;
  MultiheadAttentionOptions options_;
};

}  // namespace spool::nn
