#include <cmath>

#include "attention/arguments.hpp"
#include "attention/cache.hpp"
#include "batch/inputs.hpp"
#include "batch/offsets.hpp"
#include "fused/attention.hpp"
#include "fused/frozen.hpp"
#include "layers/parameters.hpp"
#include "spool/nn/attention.hpp"
#include "spool/nn/init.hpp"

namespace spool::nn {
namespace {

/// Each sequence's `[heads, queries, keys]` weights, in their place among zeros.
Tensor padded_weights(const std::vector<Tensor>& weights, const AttentionPlan& plan,
                      const Tensor& q) {
  std::vector<Tensor> grids{zeros({0, q.size(1), plan.queries.steps, plan.keys.steps}, q.dtype())};
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto after = [&](const SequenceRows& side) {
      return side.steps - side.offsets[i] - side.lengths[i];
    };
    grids.push_back(unsqueeze(pad(weights[i], {plan.keys.offsets[i], after(plan.keys),
                                               plan.queries.offsets[i], after(plan.queries)}),
                              0));
  }
  return cat(grids);
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : out_proj(embed_dim, embed_dim, {.bias = options.bias}), heads_(num_heads), options_(options) {
  require(num_heads > 0 && embed_dim % num_heads == 0,
          "MultiheadAttention: embed_dim {} does not divide into {} heads", embed_dim, num_heads);
  require_probability("MultiheadAttention", "dropout", options.dropout);
  const int64_t kv_heads = options.num_kv_heads.value_or(num_heads);
  require(kv_heads > 0 && num_heads % kv_heads == 0,
          "MultiheadAttention: {} heads do not divide among {} key heads", num_heads, kv_heads);
  require_positive("MultiheadAttention", "window", options.window.value_or(1));
  const int64_t head_dim = embed_dim / num_heads;
  require(!options.rope_theta || head_dim % 2 == 0,
          "MultiheadAttention: rotary positions need an even number of features in a head, got {}",
          head_dim);
  if (options.rope_theta) rotary_.emplace(RotaryOptions{*options.rope_theta});
  widths_ = {embed_dim, kv_heads * head_dim, kv_heads * head_dim};
  const int64_t total = embed_dim + 2 * widths_[1];
  const auto projection = [&](const char* name, int64_t rows, int64_t columns) {
    require_positive("MultiheadAttention", "each of kdim and vdim", columns);
    return parameter(name, init::xavier_uniform_(empty({rows, columns})));
  };
  const int64_t kdim = options.kdim.value_or(embed_dim);
  const int64_t vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = projection("in_proj_weight", total, embed_dim);
  } else {
    q_proj_weight = projection("q_proj_weight", embed_dim, embed_dim);
    k_proj_weight = projection("k_proj_weight", widths_[1], kdim);
    v_proj_weight = projection("v_proj_weight", widths_[2], vdim);
  }
  if (!options.bias) return;
  in_proj_bias = parameter("in_proj_bias", zeros({total}));
  init::zeros_(out_proj.bias);
}

void MultiheadAttention::visit(Visitor& v) {
  v("in_proj_weight", in_proj_weight);
  v("q_proj_weight", q_proj_weight);
  v("k_proj_weight", k_proj_weight);
  v("v_proj_weight", v_proj_weight);
  v("in_proj_bias", in_proj_bias);
  v("out_proj", out_proj);
}

void MultiheadAttention::check_tokens(const char* op, const std::array<Tensor, 3>& rows) const try {
  const int64_t width = out_proj.weight.size(0);
  const DType dtype = out_proj.weight.dtype();
  const std::array features{width, options_.kdim.value_or(width), options_.vdim.value_or(width)};
  for (size_t i = 0; i < 3; ++i) {
    if (!rows[i].defined()) continue;
    const char* role = std::array{"query", "key", "value"}[i];
    require(rows[i].shape().from(1) == Dims{features[i]},
            "{}: expected each {} to be {} features, got tokens of shape {}", op, role, features[i],
            rows[i].shape().from(1));
    require(rows[i].dtype() == dtype,
            "{}: the {} is {} but the layer is {}; convert the tensor or the module with .to()", op,
            role, rows[i].dtype(), dtype);
  }
} catch (const Error& error) {
  rethrow_with_name(error);
}

std::array<Tensor, 3> MultiheadAttention::project(const std::array<Tensor, 3>& rows) const {
  std::vector<Tensor> parts;
  if (in_proj_weight.defined() && rows[0].is(rows[1]) && rows[0].is(rows[2])) {
    parts = split(linear(rows[0], in_proj_weight, in_proj_bias), widths_, 1);
  } else if (in_proj_weight.defined() &&
             is_frozen_matrix(in_proj_weight)) {  // which cannot be split
    for (size_t i = 0; i < 3; ++i)
      parts.push_back(rows[i].defined()
                          ? split(linear(rows[i], in_proj_weight, in_proj_bias), widths_, 1)[i]
                          : Tensor{});
  } else {
    parts = in_proj_weight.defined() ? split(in_proj_weight, widths_)
                                     : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
    const std::vector<Tensor> biases =
        in_proj_bias.defined() ? split(in_proj_bias, widths_) : std::vector<Tensor>(3);
    for (size_t i = 0; i < 3; ++i)
      parts[i] = rows[i].defined() ? linear(rows[i], parts[i], biases[i]) : Tensor{};
  }
  const int64_t head_dim = widths_[0] / heads_;
  for (Tensor& part : parts) {
    if (part.defined()) part = reshape(part, {part.size(0), part.size(1) / head_dim, head_dim});
  }
  return {parts[0], parts[1], parts[2]};
}

Tensor MultiheadAttention::rotate(const Tensor& heads, const Sequences& sequences,
                                  const Offsets& offsets) const {
  return rotary_ ? (*rotary_)(sequences.packed.with_data(heads), offsets).output.data() : heads;
}

AttentionResult<Tensor> MultiheadAttention::attend(const char* op,
                                                   const std::array<Tensor, 3>& rows,
                                                   const Sequences& queries, const Sequences& keys,
                                                   const AttentionOptions& options,
                                                   bool with_weights) const try {
  check_tokens(op, rows);
  const int64_t batch = keys.packed.size();
  refuse_inverted_causal_mask(op, options.attn_mask);
  const Tensor mask = as_grid(as_pair_mask(op, options.attn_mask), batch, heads_);
  const auto seen = only_seen({rows[1], rows[2]}, keys.side, mask, options.keep);
  const auto [q, k, v] = project({rows[0], seen[0], seen[1]});
  const AttentionInputs inputs{
      rotate(q, queries), rotate(k, keys), v, mask, as_grid(options.bias, batch, heads_),
      options.keep};
  const AttentionPlan plan = plan_of(op, queries.side, keys.side, 1 / std::sqrt(q.size(2)),
                                     options.is_causal, weights_dropout(), options_.window);
  if (!with_weights) return {out_proj(flatten(attention_rows(inputs, plan), 1)), {}};
  const auto [output, weights] = composed::attention_rows(inputs, plan);
  const Tensor grid = padded_weights(weights, plan, q);
  return {out_proj(flatten(output, 1)), options.average_attn_weights ? mean(grid, 1) : grid};
} catch (const Error& error) {
  rethrow_with_name(error);
}

AttentionResult<PackedSequence> MultiheadAttention::run(const AnyInput& query, const AnyInput& key,
                                                        const AnyInput& value,
                                                        const AttentionOptions& options,
                                                        bool with_weights) const {
  const char* op = "MultiheadAttention";
  const Sequences keys(op, key, options_.batch_first, options.keep);
  const Sequences queries = is_same(query, key) ? keys : Sequences(op, query, options_.batch_first);
  AttentionOptions masks = options;
  masks.keep = keys.kept;
  const auto [output, weights] = attend(op,
                                        {queries.packed.data(), keys.packed.data(),
                                         value_rows(op, keys, key, value, options_.batch_first)},
                                        queries, keys, masks, with_weights);
  return {queries.packed.with_data(output),
          with_weights && is_single_sequence(query) ? weights[0] : weights};
}

Tensor MultiheadAttention::extend(const char* op, const Tensor& rows, const Sequences& chunk,
                                  KeyValueCache::Rows& past, const Tensor& bias) const try {
  check_tokens(op, {rows, rows, rows});
  if (past) require_state_of(op, std::ssize(past->side.lengths), chunk.packed.size());
  const Offsets offsets = offsets_after(past.get());
  const auto [q, k, v] = project({rows, rows, rows});
  past = appended(op, past.get(), chunk.side, rotate(k, chunk, offsets), v, options_.window);
  AttentionPlan plan = plan_of(op, chunk.side, {}, 1 / std::sqrt(q.size(2)), true,
                               weights_dropout(), options_.window);
  plan.queries_last = true;
  const Tensor grid = as_grid(bias, chunk.packed.size(), heads_);
  return out_proj(flatten(attention_rows(rotate(q, chunk, offsets), *past, grid, plan), 1));
} catch (const Error& error) {
  rethrow_with_name(error);
}

Continued<PackedSequence, KeyValueCache> MultiheadAttention::run(
    const AnyInput& chunk, const KeyValueCache& cache,
    const CachedAttentionOptions& options) const {
  const char* op = "MultiheadAttention";
  require(
      cache.own_.size() <= 1 && cache.memory_.empty(),
      "{}: this cache is not from one layer's self-attention; one from remember() goes to recall()",
      op);
  const Sequences own(op, chunk, options_.batch_first);
  KeyValueCache next = cache;
  next.own_.resize(1);
  const Tensor y = extend(op, own.packed.data(), own, next.own_[0], options.bias);
  return {own.packed.with_data(y), next};
}

KeyValueCache MultiheadAttention::remember(const AnyInput& key, const AnyInput& value) const {
  const char* op = "MultiheadAttention::remember";
  require(!rotary_ && !options_.window,
          "{}: rope_theta and window need the queries' positions, which recall() does not have",
          op);
  const Sequences keys(op, key, options_.batch_first);
  const std::array rows{Tensor{}, keys.packed.data(),
                        value_rows(op, keys, key, value, options_.batch_first)};
  check_tokens(op, rows);
  const auto [none, k, v] = project(rows);
  KeyValueCache memory;
  memory.memory_ = {appended(op, nullptr, keys.side, k, v)};
  return memory;
}

Tensor MultiheadAttention::attend(const char* op, const Tensor& rows, const Sequences& queries,
                                  const CachedRows& memory) const try {
  check_tokens(op, {rows});
  require_state_of(op, std::ssize(memory.side.lengths), queries.packed.size());
  const Tensor q = project({rows})[0];
  const AttentionPlan plan =
      plan_of(op, queries.side, {}, 1 / std::sqrt(q.size(2)), false, weights_dropout(), {});
  return out_proj(flatten(attention_rows(q, memory, {}, plan), 1));
} catch (const Error& error) {
  rethrow_with_name(error);
}

PackedSequence MultiheadAttention::run(const AnyInput& query, const KeyValueCache& memory) const {
  const char* op = "MultiheadAttention::recall";
  require(memory.memory_.size() == 1, "{}: the memory must come from this layer's remember()", op);
  const Sequences queries(op, query, options_.batch_first);
  return queries.packed.with_data(attend(op, queries.packed.data(), queries, *memory.memory_[0]));
}

}  // namespace spool::nn
