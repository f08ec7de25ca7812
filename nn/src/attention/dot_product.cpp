#include <cmath>

#include "attention/arguments.hpp"
#include "batch/inputs.hpp"
#include "fused/attention.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/attention.hpp"

namespace spool::nn {
namespace {

constexpr const char* dot_product = "scaled_dot_product_attention";

AttentionPlan dot_product_plan(const SequenceRows& queries, const SequenceRows& keys,
                               int64_t features, const ScaledDotProductOptions& options) {
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(features, 1)));
  return plan_of(dot_product, queries, keys, scale, options.is_causal, options.dropout_p,
                 options.window);
}

PackedSequence attend_batches(const AnyInput& query, const AnyInput& key, const AnyInput& value,
                              const ScaledDotProductOptions& options) {
  const Sequences keys(dot_product, key, true, options.keep);
  const Sequences queries = is_same(query, key) ? keys : Sequences(dot_product, query, true);
  const Tensor q = queries.packed.data();
  const Tensor k = keys.packed.data();
  const Tensor v = value_rows(dot_product, keys, key, value, true);
  require((q.dim() == 2 || q.dim() == 3) && k.dim() == q.dim() && v.dim() == q.dim(),
          "{}: tokens must all be [features] or all [heads, features], got {}, {} and {}",
          dot_product, q.shape().from(1), k.shape().from(1), v.shape().from(1));
  const auto heads = [](const Tensor& x) { return x.dim() == 2 ? unsqueeze(x, 1) : x; };
  require(options.enable_gqa || heads(q).size(1) == heads(k).size(1),
          "{}: queries {} and keys {} must agree in heads, unless enable_gqa is set", dot_product,
          q.shape().from(1), k.shape().from(1));
  const auto grid = [&](const Tensor& x) {
    return as_grid(x, keys.packed.size(), heads(q).size(1));
  };
  const Tensor mask = grid(as_pair_mask(dot_product, options.attn_mask));
  const auto seen = only_seen({k, v}, keys.side, mask, keys.kept);
  const Tensor y = attention_rows(
      {heads(q), heads(seen[0]), heads(seen[1]), mask, grid(options.bias), keys.kept},
      dot_product_plan(queries.side, keys.side, q.size(-1), options));
  return queries.packed.with_data(q.dim() == 2 ? squeeze(y, 1) : y);
}

SequenceRows equal_sequences(int64_t count, int64_t steps) {
  return {arange(count * steps).to_vector<int64_t>(), std::vector(count, steps),
          std::vector<int64_t>(count), steps};
}

/// The shape that both broadcast to, if there is one.
std::optional<Dims> broadcast(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t dim = 0; dim < b.size(); ++dim) {
    int64_t& size = a[a.size() - b.size() + dim];
    if (size == 1) size = b[dim];
    if (b[dim] != 1 && b[dim] != size) return std::nullopt;
  }
  return a;
}

/// The dims before the last two of all three, broadcast together.
Dims leading_dims(const Dims& q, const Dims& k, const Dims& v) {
  const auto refuse_unless = [&](bool holds, const char* rule) {
    require(holds, "{}: got query {}, key {} and value {}, but {}", dot_product, q, k, v, rule);
  };
  refuse_unless(std::min({q.size(), k.size(), v.size()}) >= 2,
                "each must be [..., steps, features]");
  refuse_unless(q[q.size() - 1] == k[k.size() - 1], "queries and keys must agree in features");
  refuse_unless(k[k.size() - 2] == v[v.size() - 2], "there must be as many keys as values");
  Dims leading;
  for (const Dims& shape : {q, k, v}) {
    const std::optional<Dims> joint = broadcast(leading, shape.first(shape.size() - 2));
    refuse_unless(
        joint.has_value(),
        "the dims before the last two must be equal or 1. To share a key head among a group of "
        "query heads, set enable_gqa");
    leading = joint.value_or(leading);
  }
  return leading;
}

/// `[..., key heads, keys, features]` with each head repeated for the query heads that it serves.
Tensor for_each_query_head(const Tensor& x, const Tensor& query) {
  require(x.dim() >= 3 && query.dim() >= 3 && x.size(-3) > 0 && query.size(-3) % x.size(-3) == 0,
          "{}: enable_gqa needs [..., heads, steps, features], where the heads of keys and values "
          "divide the queries', got {} for queries {}",
          dot_product, x.shape(), query.shape());
  const Tensor grouped = unsqueeze(x, -3);
  return flatten(expand(grouped, grouped.shape().with(x.dim() - 2, query.size(-3) / x.size(-3))),
                 -4, -3);
}

void require_broadcasts(const char* name, const Tensor& x, const Dims& shape, const char* layout) {
  if (!x.defined()) return;
  require(broadcast(x.shape(), shape) == shape,
          "{}: {} of shape {} does not broadcast to {}, which is {}", dot_product, name, x.shape(),
          shape, layout);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const ScaledDotProductOptions& options) {
  std::array x{query, key, value};
  if (options.enable_gqa)
    x = {query, for_each_query_head(key, query), for_each_query_head(value, query)};
  const Dims leading = leading_dims(x[0].shape(), x[1].shape(), x[2].shape());
  const int64_t count = leading.product();
  const int64_t queries = query.size(-2);
  const int64_t keys = key.size(-2);
  const Dims pairs = leading.followed_by({queries, keys});
  require_broadcasts("attn_mask", options.attn_mask, pairs, "[..., queries, keys]");
  require_broadcasts("bias", options.bias, pairs, "[..., queries, keys]");
  require_broadcasts("keep", options.keep, leading.followed_by({keys}), "[..., keys]");

  const Tensor mask = as_pair_mask(dot_product, options.attn_mask);
  Tensor keep = as_pair_mask(dot_product, options.keep);
  Tensor seen = mask.defined() ? squeeze(shown_keys(mask), -2) : Tensor{};
  if (keep.defined()) {
    seen = seen.defined() ? seen & keep : keep;
    keep = flatten(expand(keep, leading.followed_by({keys})));
  }
  if (seen.defined() && !all(seen)) {
    for (const size_t i : {1U, 2U})
      x[i] = where(unsqueeze(seen, -1), x[i], 0);  // they may hold NaN
  }
  for (Tensor& part : x) {
    part = reshape(expand(part, leading.followed_by({part.size(-2), part.size(-1)})),
                   {count * part.size(-2), 1, part.size(-1)});
  }
  AttentionPlan plan = dot_product_plan(equal_sequences(count, queries),
                                        equal_sequences(count, keys), query.size(-1), options);
  plan.leading = leading;
  return reshape(attention_rows({x[0], x[1], x[2], mask, options.bias, keep}, plan),
                 leading.followed_by({queries, value.size(-1)}));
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
