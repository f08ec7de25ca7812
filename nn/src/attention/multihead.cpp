#include <cmath>

#include "attention/arguments.hpp"
#include "batch/inputs.hpp"
#include "fused/attention.hpp"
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
  const auto projection = [&](const char* name, int64_t rows, int64_t columns) {
    require_positive("MultiheadAttention", "each of kdim and vdim", columns);
    return parameter(name, init::xavier_uniform_(empty({rows, columns})));
  };
  const int64_t kdim = options.kdim.value_or(embed_dim);
  const int64_t vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = projection("in_proj_weight", 3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = projection("q_proj_weight", embed_dim, embed_dim);
    k_proj_weight = projection("k_proj_weight", embed_dim, kdim);
    v_proj_weight = projection("v_proj_weight", embed_dim, vdim);
  }
  if (!options.bias) return;
  in_proj_bias = parameter("in_proj_bias", zeros({3 * embed_dim}));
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

void MultiheadAttention::check_tokens(const char* op, const std::array<Tensor, 3>& rows) const {
  const int64_t width = out_proj.weight.size(0);
  const DType dtype = out_proj.weight.dtype();
  const std::array features{width, options_.kdim.value_or(width), options_.vdim.value_or(width)};
  for (size_t i = 0; i < 3; ++i) {
    const char* role = std::array{"query", "key", "value"}[i];
    require(rows[i].shape().from(1) == Dims{features[i]},
            "{}: expected each {} to be {} features, got tokens of shape {}", op, role, features[i],
            rows[i].shape().from(1));
    require(rows[i].dtype() == dtype,
            "{}: the {} is {} but the layer is {}; convert the tensor or the module with .to()", op,
            role, rows[i].dtype(), dtype);
  }
}

std::array<Tensor, 3> MultiheadAttention::project(const std::array<Tensor, 3>& rows) const {
  const int64_t width = out_proj.weight.size(0);
  std::vector<Tensor> parts;
  if (in_proj_weight.defined() && rows[0].is(rows[1]) && rows[0].is(rows[2])) {
    parts = chunk(linear(rows[0], in_proj_weight, in_proj_bias), 3, 1);
  } else {
    parts = in_proj_weight.defined() ? chunk(in_proj_weight, 3)
                                     : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
    const std::vector<Tensor> biases =
        in_proj_bias.defined() ? chunk(in_proj_bias, 3) : std::vector<Tensor>(3);
    for (size_t i = 0; i < 3; ++i) parts[i] = linear(rows[i], parts[i], biases[i]);
  }
  for (Tensor& part : parts) part = reshape(part, {part.size(0), heads_, width / heads_});
  return {parts[0], parts[1], parts[2]};
}

AttentionResult<Tensor> MultiheadAttention::attend(
    const char* op, const std::array<Tensor, 3>& rows, const SequenceRows& queries,
    const SequenceRows& keys, const AttentionOptions& options, bool with_weights) const {
  check_tokens(op, rows);
  const auto batch = std::ssize(keys.lengths);
  const Tensor mask = as_grid(as_pair_mask(op, options.attn_mask), batch, heads_);
  const auto seen = only_seen({rows[1], rows[2]}, keys, mask, options.keep);
  const auto [q, k, v] = project({rows[0], seen[0], seen[1]});
  const AttentionInputs inputs{q, k, v, mask, as_grid(options.bias, batch, heads_), options.keep};
  const AttentionPlan plan = plan_of(op, queries, keys, 1 / std::sqrt(q.size(2)), options.is_causal,
                                     is_training() ? options_.dropout : 0);
  if (!with_weights) return {out_proj(flatten(attention_rows(inputs, plan), 1)), {}};
  const auto [output, weights] = composed::attention_rows(inputs, plan);
  const Tensor grid = padded_weights(weights, plan, q);
  return {out_proj(flatten(output, 1)), options.average_attn_weights ? mean(grid, 1) : grid};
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
                                        queries.side, keys.side, masks, with_weights);
  return {queries.packed.with_data(output),
          with_weights && is_single_sequence(query) ? weights[0] : weights};
}

}  // namespace spool::nn
