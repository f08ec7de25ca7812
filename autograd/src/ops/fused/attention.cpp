#include "kernels/sequence/attention.hpp"

#include <numeric>

#include "fused/attention.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

Dims grid_of(const AttentionInputs& in, const AttentionPlan& plan) {
  return plan.leading.value_or(Dims{std::ssize(plan.queries.lengths), in.query.size(1)})
      .followed_by({plan.queries.steps, plan.keys.steps});
}

bool describes(const SequenceRows& side, int64_t tokens) {
  if (side.offsets.size() != side.lengths.size() || std::ssize(side.rows) != tokens) return false;
  for (size_t i = 0; i < side.lengths.size(); ++i) {
    if (side.lengths[i] < 0 || side.offsets[i] < 0 ||
        side.offsets[i] > side.steps - side.lengths[i])
      return false;
  }
  std::vector<bool> seen(side.rows.size());
  for (const int64_t row : side.rows) {
    if (row < 0 || row >= tokens || seen[row]) return false;
    seen[row] = true;
  }
  return std::reduce(side.lengths.begin(), side.lengths.end()) == tokens;
}

/// All but the keys' rows, so one block of a cache can stand for the keys and values.
void check_shapes(const AttentionInputs& in, const AttentionPlan& plan) {
  const char* op = plan.op;
  require_one_float_dtype(op, std::array{in.query, in.key, in.value, in.bias});
  require(
      in.query.dim() == 3 && in.key.dim() == 3 && in.value.dim() == 3 &&
          in.query.size(2) == in.key.size(2) &&
          (in.key.size(1) == 0 ? in.query.size(1) : in.query.size(1) % in.key.size(1)) == 0 &&
          in.key.shape().first(2) == in.value.shape().first(2),
      "{}: as [tokens, heads, features], queries {} and keys {} must agree in heads and "
      "features, and keys and values {} in tokens and heads. Keys may have a divisor of the heads",
      op, in.query.shape(), in.key.shape(), in.value.shape());
  require(plan.queries.lengths.size() == plan.keys.lengths.size(),
          "{}: got {} sequences of queries, but {} of keys", op, plan.queries.lengths.size(),
          plan.keys.lengths.size());
  require(plan.window.value_or(1) > 0, "{}: window must be positive, got {}", op,
          plan.window.value_or(1));
  require(!plan.leading ||
              (in.query.size(1) == 1 && plan.leading->product() == std::ssize(plan.keys.lengths)),
          "{}: leading dims must count the sequences, which have one head", op);
  require(plan.dropout >= 0 && plan.dropout <= 1, "{}: dropout must be from 0 to 1, got {}", op,
          plan.dropout);
  for (const Tensor& mask : {in.mask, in.keep})
    require(!mask.defined() || mask.dtype() == DType::Bool, "{}: a mask must be Bool", op);
  require(!in.keep.defined() || in.keep.shape() == Dims{in.key.size(0)},
          "{}: keep must have one flag for each key", op);
  for (const Tensor& grid : {in.mask, in.bias}) {
    if (!grid.defined()) continue;
    require(raw::broadcasts_to(grid.shape(), grid_of(in, plan)),
            "{}: a mask or bias of shape {} does not broadcast to {}, which is "
            "[batch, heads, query steps, key steps]",
            op, grid.shape(), grid_of(in, plan));
  }
}

void check(const AttentionInputs& in, const AttentionPlan& plan) {
  check_shapes(in, plan);
  require(describes(plan.queries, in.query.size(0)) && describes(plan.keys, in.key.size(0)),
          "{}: each side must name every row once, in sequences that fit its steps", plan.op);
}

/// The key that a sequence's first query stands at.
int64_t position_of(const AttentionPlan& plan, size_t sequence) {
  return plan.queries_last ? plan.keys.lengths[sequence] - plan.queries.lengths[sequence] : 0;
}

/// `locate(i)` gives the addresses of the key and the value that `plan.keys.rows[i]` names.
template <class Locate>
std::vector<kernels::Attended> sequences_of(const AttentionPlan& plan, int64_t heads,
                                            const Locate& locate) {
  Generator draws = plan.draws;
  std::span query_rows(plan.queries.rows);
  int64_t first_key = 0;
  std::vector<kernels::Attended> sequences;
  for (size_t i = 0; i < plan.queries.lengths.size(); ++i) {
    const int64_t queries = plan.queries.lengths[i];
    const int64_t keys = plan.keys.lengths[i];
    if (!plan.own_draws.empty()) draws = plan.own_draws[i];
    sequences.push_back(
        {query_rows.first(queries), std::span(plan.keys.rows).subspan(first_key, keys),
         plan.queries.offsets[i], plan.keys.offsets[i], draws.reserve(heads * queries * keys),
         position_of(plan, i), std::vector<kernels::In>(keys), std::vector<kernels::In>(keys)});
    for (int64_t j = 0; j < keys; ++j)
      std::tie(sequences[i].keys[j], sequences[i].values[j]) = locate(first_key + j);
    query_rows = query_rows.subspan(queries);
    first_key += keys;
  }
  return sequences;
}

/// `x`, or a copy of it, in which each token's heads lie end to end.
Tensor with_dense_tokens(const Tensor& x) {
  const TensorImpl& t = peek(x);
  return t.shape[0] == 0 || Geometry(t.shape.from(1), t.strides.from(1), t.dtype).contiguous
             ? x
             : x.clone();
}

kernels::Heads<kernels::In> source(const Tensor& x) {
  return {in(x), impl(x).strides[0], x.size(2)};
}
kernels::Heads<kernels::Out> target(const Tensor& x) {
  return {out(x), impl(x).strides[0], x.size(2)};
}

std::vector<kernels::Attended> sequences_of(const AttentionPlan& plan, const AttentionInputs& t) {
  return sequences_of(
      plan, t.query.size(1),
      [&, k = source(t.key), v = source(t.value), dtype = t.key.dtype()](int64_t i) {
        return std::pair(k.at(plan.keys.rows[i], 0, dtype), v.at(plan.keys.rows[i], 0, dtype));
      });
}

/// `x`, whose elements are at `data`, as it broadcasts to `shape`.
template <class Pointer>
kernels::Grid<Pointer> in_place(const Tensor& x, Pointer data, const Dims& shape) {
  if (!x.defined()) return {};
  const Dims strides = impl(raw::expand(x, shape)).strides;
  const size_t rows = shape.size() - 2;
  std::vector<int64_t> starts{0};
  for (size_t dim = 0; dim < rows; ++dim) {
    for (const int64_t start : std::exchange(starts, {})) {
      for (int64_t i = 0; i < shape[dim]; ++i) starts.push_back(start + i * strides[dim]);
    }
  }
  return {data, std::move(starts), strides[rows], strides[rows + 1]};
}

kernels::Attention problem_of(const AttentionInputs& t, const AttentionPlan& plan,
                              std::span<const kernels::Attended> sequences) {
  const auto grid = [&](const Tensor& x) { return in_place(x, in(x), grid_of(t, plan)); };
  return {sequences,       t.query.size(1), t.key.size(1), source(t.query),
          t.value.size(2), grid(t.mask),    grid(t.bias),  in(t.keep),
          plan.scale,      plan.is_causal,  plan.dropout,  plan.window.value_or(INT64_MAX)};
}

void list_settings(const AttentionPlan& plan, autograd::Settings& list) {
  list.add("scale", plan.scale);
  if (plan.is_causal) list.add("is_causal", true);
  if (plan.window) list.add("window", *plan.window);
  if (plan.dropout > 0) list.add("dropout", plan.dropout);
}

Tensor attend(const AttentionInputs& t, const AttentionPlan& plan,
              std::span<const kernels::Attended> sequences) {
  Tensor y = empty(t.query.shape().with(2, t.value.size(2)), t.query.dtype());
  kernels::attention_forward(y.dtype(), problem_of(t, plan, sequences), target(y));
  return y;
}

/// The twin of attention on a cache: it copies each sequence's keys and values together first.
Tensor attend_to_copies(const Tensor& query, const std::vector<Tensor>& blocks,
                        const std::vector<int64_t>& block_of_row, const Tensor& bias,
                        AttentionPlan plan) {
  std::vector<int64_t> starts{0};
  for (const Tensor& block : blocks) starts.push_back(starts.back() + block.size(0));
  std::vector<int64_t>& rows = plan.keys.rows;
  for (size_t i = 0; i < rows.size(); ++i) rows[i] += starts[block_of_row[i]];
  const Tensor pairs = index_select(cat(blocks), 0, tensor(rows));
  std::iota(rows.begin(), rows.end(), 0);
  return attention_rows({query, select(pairs, 1, 0), select(pairs, 1, 1), {}, bias}, plan);
}

Gradients differentiate(const AttentionPlan& plan, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{
          composed::attention_rows({t[0], t[1], t[2], t[3], t[4], t[5]}, plan).output};
    });
  }
  const AttentionInputs t{b.saved(0), b.saved(1), b.saved(2), b.saved(3), b.saved(4), b.saved(5)};
  const DType dtype = t.query.dtype();
  const std::array d{empty(b.shape(0), dtype), empty(b.shape(1), dtype), empty(b.shape(2), dtype)};
  const Tensor d_bias = b.needs(4) ? zeros(b.shape(4), dtype) : Tensor{};
  kernels::attention_backward(dtype, problem_of(t, plan, sequences_of(plan, t)),
                              {source(with_dense_tokens(b.grad())), target(d[0]), target(d[1]),
                               target(d[2]), in_place(d_bias, out(d_bias), grid_of(t, plan))});
  return {d[0], d[1], d[2], Tensor{}, d_bias, Tensor{}, Tensor{}};
}

/// The part of a mask or bias that broadcasts to one sequence's `[heads, queries, keys]`.
Tensor part_of(Tensor grid, const AttentionPlan& plan, int64_t sequence) {
  const Dims batch = plan.leading.value_or(Dims{std::ssize(plan.keys.lengths)});
  while (grid.dim() < (plan.leading ? std::ssize(batch) + 2 : 4)) grid = unsqueeze(grid, 0);
  for (size_t dim = 0; dim < batch.size(); ++dim)
    grid = grid[sequence / batch.from(dim + 1).product() % grid.size(0)];
  for (const auto& [dim, side] : {std::pair(-2, &plan.queries), std::pair(-1, &plan.keys)}) {
    const int64_t first = side->offsets[sequence];
    if (grid.size(dim) != 1) grid = slice(grid, dim, first, first + side->lengths[sequence]);
  }
  return grid;
}

/// Calls on one sequence each, as one call on all of them.
struct PackedAttention {
  static constexpr auto name = "attention";
  double scale;
  bool is_causal;
  double dropout;
  std::optional<int64_t> window;
  bool operator==(const PackedAttention&) const = default;

  Tensor compose(Inputs x) const {
    const auto side = [&](int64_t input) {
      SequenceRows rows{
          std::vector<int64_t>(x[input].size(0)), x[7][input].to_vector<int64_t>(), {}, 0};
      std::iota(rows.rows.begin(), rows.rows.end(), 0);
      rows.offsets.resize(rows.lengths.size());
      rows.steps = std::ranges::max(rows.lengths);
      return rows;
    };
    AttentionPlan plan{.queries = side(0),
                       .keys = side(1),
                       .scale = scale,
                       .is_causal = is_causal,
                       .dropout = dropout,
                       .window = window};
    for (int64_t i = 0; x[6].defined() && i < x[6].size(0); ++i)
      plan.own_draws.emplace_back().load_state_dict({{"state", x[6][i]}});
    return attention_rows({x[0], x[1], x[2], {}, {}, x[5]}, plan);
  }
};

/// Its inputs are those of `AttentionInputs`, and with dropout the state of the plan's generator.
struct Attention {
  static constexpr auto name = "attention";
  std::shared_ptr<const AttentionPlan> plan;

  Layout shape(Inputs x) const { return {x[0].shape().with(2, x[2].size(2)), x[0].dtype()}; }
  Tensor compute(Forward& f) const {
    const AttentionInputs t{f[0], f[1], f[2], f[3], f[4], f[5]};
    for (const Tensor& input : f.inputs()) f.save(input);
    return attend(t, *plan, sequences_of(*plan, t));
  }
  Gradients derivative(const Backward& b) const { return differentiate(*plan, b); }
  /// A mask or a bias has a shape that depends on the sequence's length, so those calls do not
  /// join.
  std::optional<Joining> batching(Inputs x) const {
    if (plan->queries.lengths.size() != 1 || x[3].defined() || x[4].defined() ||
        plan->queries_last || !std::ranges::is_sorted(plan->queries.rows) ||
        !std::ranges::is_sorted(plan->keys.rows))
      return std::nullopt;
    return Joining{
        .way = Joining::Way::Segments,
        .op = PackedAttention{plan->scale, plan->is_causal, plan->dropout, plan->window}};
  }
  void settings(autograd::Settings& list) const { list_settings(*plan, list); }
};

/// Its inputs are the query, the bias and the cache's blocks.
struct CachedAttention {
  static constexpr auto name = "cached_attention";
  std::shared_ptr<const AttentionPlan> plan;
  std::shared_ptr<const std::vector<int64_t>> block_of_row;

  Layout shape(Inputs x) const { return like(x[0]); }
  Tensor compute(Forward& f) const {
    for (const Tensor& input : f.inputs()) f.save(input);
    const Tensor sample = select(f[2], 1, 0);
    const DType dtype = sample.dtype();
    const int64_t half = sample.size(1) * sample.size(2);
    return attend({f[0], sample, sample, {}, f[1]}, *plan,
                  sequences_of(*plan, f[0].size(1), [&](int64_t i) {
                    const kernels::In key =
                        in(f[2 + (*block_of_row)[i]]).plus(2 * half * plan->keys.rows[i], dtype);
                    return std::pair(key, key.plus(half, dtype));
                  }));
  }
  Gradients derivative(const Backward& b) const {
    return b.through([&](const std::vector<Tensor>& x) {
      return std::vector{
          attend_to_copies(x[0], {x.begin() + 2, x.end()}, *block_of_row, x[1], *plan)};
    });
  }
  void settings(autograd::Settings& list) const { list_settings(*plan, list); }
};

}  // namespace

composed::AttentionOutputs composed::attention_rows(const AttentionInputs& in,
                                                    const AttentionPlan& plan) {
  check(in, plan);
  const GeneratorScope scope(plan.draws);
  const auto by_sequence = [&](const Tensor& x, const SequenceRows& side) {
    std::vector<int64_t> heads(in.query.size(1));
    for (int64_t i = 0; i < std::ssize(heads); ++i) heads[i] = i * x.size(1) / std::ssize(heads);
    const Tensor rows = index_select(index_select(x, 0, tensor(side.rows)), 1, tensor(heads));
    return split(transpose(rows, 0, 1), side.lengths, 1);
  };
  const std::vector<Tensor> q = by_sequence(in.query, plan.queries);
  const std::vector<Tensor> k = by_sequence(in.key, plan.keys);
  const std::vector<Tensor> v = by_sequence(in.value, plan.keys);
  std::vector<Tensor> keep;
  if (in.keep.defined())
    keep = split(index_select(in.keep, 0, tensor(plan.keys.rows)), plan.keys.lengths);

  std::vector<Tensor> weights;
  std::vector<Tensor> outputs{zeros({in.query.size(1), 0, in.value.size(2)}, in.value.dtype())};
  for (int64_t i = 0; i < std::ssize(q); ++i) {
    if (!plan.own_draws.empty()) current_generator() = plan.own_draws[i];
    Tensor visible = ones({q[i].size(1), k[i].size(1)}, DType::Bool);
    const int64_t position = position_of(plan, i);
    if (plan.is_causal) visible = tril(visible, position);
    if (plan.window) {
      const int64_t reach = std::min(*plan.window - 1, visible.numel());
      visible = triu(tril(visible, position + reach), position - reach);
    }
    if (in.mask.defined()) visible = visible & part_of(in.mask, plan, i);
    if (in.keep.defined()) visible = visible & keep[i];
    // A query that sees no key may hold NaN.
    const Tensor asking = where(any(visible, -1, {.keepdim = true}), q[i], 0);
    Tensor scores = matmul(asking, transpose(k[i], 1, 2)) * plan.scale;
    if (in.bias.defined()) scores = scores + part_of(in.bias, plan, i);
    scores = where(visible, scores, -infinity);
    const Tensor blind = all(scores == -infinity, 2, {.keepdim = true});
    weights.push_back(
        dropout(masked_fill(softmax(masked_fill(scores, blind, 0), 2), blind, 0), plan.dropout));
    outputs.push_back(matmul(weights.back(), v[i]));
  }
  const Tensor rows = transpose(cat(outputs, 1), 0, 1);
  return {index_copy(zeros_like(rows), 0, tensor(plan.queries.rows), rows), weights};
}

Tensor any_query(const Tensor& mask) {
  require(mask.dtype() == DType::Bool && mask.dim() >= 2, "any_query: expected a Bool matrix");
  Tensor own = mask;
  for (size_t dim = 0; dim < mask.shape().size(); ++dim) {
    if (impl(mask).strides[dim] == 0 && mask.numel() > 0) own = raw::slice(own, dim, 0, 1);
  }
  const size_t queries = own.shape().size() - 2;
  Tensor seen = zeros(own.shape().with(queries, 1), DType::Bool);
  kernels::mark_any(raw::axis_of(own.shape(), queries), in(raw::contiguous(own)), out(seen));
  return seen;
}

Tensor attention_rows(const AttentionInputs& inputs, const AttentionPlan& plan) {
  check(inputs, plan);
  const Tensor draws =
      plan.dropout > 0 ? unsqueeze(plan.draws.state_dict().at("state"), 0) : Tensor{};
  return apply(
      Attention{std::make_shared<AttentionPlan>(plan)},
      {with_dense_tokens(inputs.query), with_dense_tokens(inputs.key),
       with_dense_tokens(inputs.value), inputs.mask, inputs.bias, dense(inputs.keep), draws});
}

Tensor attention_rows(const Tensor& query, const CachedRows& cached, const Tensor& bias,
                      AttentionPlan plan) {
  plan.keys = cached.side;
  std::vector<Tensor> flat{with_dense_tokens(query), bias};
  flat.insert(flat.end(), cached.blocks.begin(), cached.blocks.end());
  const Tensor sample = select(cached.blocks.back().detach(), 1, 0);
  const AttentionInputs t{flat[0], sample, sample, {}, bias};
  check_shapes(t, plan);
  return spool::apply(CachedAttention{std::make_shared<AttentionPlan>(std::move(plan)),
                                      std::make_shared<std::vector<int64_t>>(cached.block_of_row)},
                      flat);
}

}  // namespace spool
