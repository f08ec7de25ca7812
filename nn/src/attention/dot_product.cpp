#include <cmath>

#include "attention/sides.hpp"
#include "loss/cells.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/attention.hpp"

namespace spool::nn {
namespace {

/// On `[tokens, features]` or `[tokens, heads, features]` rows.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionSide& queries,
              const AttentionSide& keys, const ScaledDotProductOptions& options) {
  require((q.dim() == 2 || q.dim() == 3) && k.dim() == q.dim() && v.dim() == q.dim(),
          "attention: tokens must all be [features] or all [heads, features], got {}, {} and {}",
          q.shape().from(1), k.shape().from(1), v.shape().from(1));
  const auto heads = [](const Tensor& x) { return x.dim() == 2 ? unsqueeze(x, 1) : x; };
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(q.size(-1), 1)));
  const Tensor y =
      attention_rows(with_grids({heads(q), heads(k), heads(v)}, std::ssize(queries.lengths),
                                options.attn_mask, options.bias),
                     plan_of(queries, keys, scale, options.is_causal, options.dropout_p));
  return q.dim() == 2 ? squeeze(y, 1) : y;
}

PackedSequence attend_batches(const AnyInput& query, const AnyInput& key, const AnyInput& value,
                              const ScaledDotProductOptions& options) {
  const Sequences queries(query, true);
  const Sequences keys(key, true);
  return queries.packed.with_data(attend(queries.packed.data(), keys.packed.data(),
                                         value_rows(keys, key, value, true), queries.side,
                                         keys.side, options));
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
  if (options.attn_mask.defined()) {
    flat.attn_mask = spread(as_keep_mask("attention", options.attn_mask), grid);
    // Tokens that the mask hides altogether are a bare tensor's padding, and may hold NaN.
    x[0] = where(any(flat.attn_mask, 2, {.keepdim = true}), x[0], 0);
    const Tensor seen = unsqueeze(any(flat.attn_mask, 1), 2);
    x[1] = where(seen, x[1], 0);
    x[2] = where(seen, x[2], 0);
  }
  const Tensor y = attend(flatten(x[0], 0, 1), flatten(x[1], 0, 1), flatten(x[2], 0, 1),
                          equal_sequences(count, grid[0]), equal_sequences(count, grid[1]), flat);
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
