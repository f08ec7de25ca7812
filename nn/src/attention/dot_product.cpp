#include <cmath>

#include "attention/sides.hpp"
#include "batch/inputs.hpp"
#include "fused/attention.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/attention.hpp"

namespace spool::nn {
namespace {

/// On `[tokens, features]` or `[tokens, heads, features]` rows, with a Bool mask of 4 dims.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionSide& queries,
              const AttentionSide& keys, const Tensor& mask,
              const ScaledDotProductOptions& options) {
  require((q.dim() == 2 || q.dim() == 3) && k.dim() == q.dim() && v.dim() == q.dim(),
          "attention: tokens must all be [features] or all [heads, features], got {}, {} and {}",
          q.shape().from(1), k.shape().from(1), v.shape().from(1));
  const auto heads = [](const Tensor& x) { return x.dim() == 2 ? unsqueeze(x, 1) : x; };
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(q.size(-1), 1)));
  const Tensor bias = as_grid(options.bias, std::ssize(queries.lengths), heads(q).size(1));
  const Tensor y = attention_rows(
      {heads(q), heads(only_seen(k, keys, mask)), heads(only_seen(v, keys, mask)), mask, bias},
      plan_of(queries, keys, scale, options.is_causal, options.dropout_p));
  return q.dim() == 2 ? squeeze(y, 1) : y;
}

PackedSequence attend_batches(const AnyInput& query, const AnyInput& key, const AnyInput& value,
                              const ScaledDotProductOptions& options) {
  const Sequences keys(key, true, options.keep);
  const Sequences queries = is_same(query, key) ? keys : Sequences(query, true);
  const Tensor q = queries.packed.data();
  return queries.packed.with_data(
      attend(q, keys.packed.data(), value_rows(keys, key, value, true), queries.side, keys.side,
             keys.mask(options.attn_mask, q.dim() == 3 ? q.size(1) : 1), options));
}

AttentionSide equal_sequences(int64_t count, int64_t steps) {
  return {arange(count * steps).to_vector<int64_t>(), std::vector(count, steps),
          std::vector<int64_t>(count), steps};
}

/// The dims before the last two of all three, broadcast together.
Dims leading_dims(const std::array<Tensor, 3>& tensors) {
  Tensor frame = zeros({0});
  for (const Tensor& x : tensors) {
    require(x.dim() >= 2, "attention: expected [..., steps, features], got shape {}", x.shape());
    frame = frame + zeros(x.shape().first(x.dim() - 2).followed_by({0}));
  }
  return frame.shape().first(frame.dim() - 1);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const ScaledDotProductOptions& options) {
  const Dims leading = leading_dims({query, key, value});
  const int64_t count = leading.product();
  const Dims grid{query.size(-2), key.size(-2)};
  require(value.size(-2) == grid[1], "attention: got {} keys but {} values", grid[1],
          value.size(-2));
  const auto spread = [&](const Tensor& x, const Dims& matrix) {
    return reshape(expand(x, leading.followed_by(matrix)), Dims{count}.followed_by(matrix));
  };
  std::array x{query, key, value};
  for (Tensor& part : x) part = spread(part, part.shape().from(part.dim() - 2));

  ScaledDotProductOptions flat = options;
  if (options.bias.defined()) flat.bias = spread(options.bias, grid);
  Tensor mask =
      options.attn_mask.defined() ? as_keep_mask("attention", options.attn_mask) : Tensor{};
  if (options.keep.defined()) {
    const Tensor kept = unsqueeze(as_keep_mask("attention", options.keep), -2);
    mask = mask.defined() ? mask & kept : kept;
  }
  if (mask.defined()) {
    mask = spread(mask, {mask.dim() > 1 && mask.size(-2) != 1 ? grid[0] : 1, grid[1]});
    x[0] =
        where(any(mask, 2, {.keepdim = true}), x[0], 0);  // a query that sees nothing may hold NaN
  }
  const Tensor y = attend(flatten(x[0], 0, 1), flatten(x[1], 0, 1), flatten(x[2], 0, 1),
                          equal_sequences(count, grid[0]), equal_sequences(count, grid[1]),
                          as_grid(mask, count, 1), flat);
  return reshape(y, leading.followed_by({grid[0], value.size(-1)}));
}

PackedSequence scaled_dot_product_attention(const PackedSequence& query, const AnyInput& key,
                                            const AnyInput& value,
                                            const ScaledDotProductOptions& options) {
  return attend_batches(query, key, value, options);
}

PaddedBatch scaled_dot_product_attention(const PaddedBatch& query, const AnyInput& key,
                                         const AnyInput& value,
                                         const ScaledDotProductOptions& options) {
  return like(query, attend_batches(query, key, value, options));
}

}  // namespace spool::nn
