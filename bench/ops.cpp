// Every public op. peers/pytorch_ops.py has the same table for PyTorch, and
// tests/bench/ops_table_test.sh fails if either lacks one.
#include <map>

#include "table.hpp"

namespace bench {
namespace {

/// What a row works on. `a`, `b` and `v` are normal, and `p` is near 1. `mask` is true for half.
/// `order` is an order of the positions along `dim`, and `index` has one for each line.
struct Inputs {
  Tensor a, b, p, v, mask, order, index;
  int64_t dim;
};

/// It has a row, `name:layout`, for each of its layouts.
struct Op {
  std::string name;
  std::vector<std::string> layouts;
  Tensor (*run)(const Inputs&);
  bool is_random = false;
};

#define RUN(...)                                                                 \
  [](const Inputs& inputs) -> Tensor {                                           \
    [[maybe_unused]] const auto& [a, b, p, v, mask, order, index, dim] = inputs; \
    return __VA_ARGS__;                                                          \
  }
#define OP(name, layouts, ...) {#name, layouts, RUN(__VA_ARGS__)}
#define ONE(name, ...) OP(name, plain, __VA_ARGS__)
#define RANDOM(name, ...) {#name, plain, RUN(__VA_ARGS__), true}
#define UNARY(name) ONE(name, spool::name(a))
#define POSITIVE(name) ONE(name, spool::name(p))
#define BINARY(name) OP(name, broadcasts, spool::name(a, b))
#define LOGICAL(name) ONE(name, name(mask, mask[0]))
#define ALONG(name) OP(name, dims, name(a, dim))
#define REDUCTION(name) OP(name, reductions, name(a, dim))

std::vector<Op> op_table() {
  using Layouts = std::vector<std::string>;
  const Layouts plain{""}, broadcasts{"", "row", "column"}, views{"", "transposed", "strided"};
  const Layouts ends{"last", "first"}, dims{"last", "first", "middle"};
  const Layouts reductions{"last", "first", "middle", "all"};
  // A view is negated or copied, or only the call would be timed.
  // clang-format off
  return {
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(floor_divide), BINARY(remainder),
      BINARY(maximum), BINARY(minimum), BINARY(logaddexp),
      OP(pow, broadcasts, pow(p, b)), ONE(pow_3, pow(a, 3)), ONE(pow_number, pow(p, 1.7)),
      OP(mul_number, views, a * 3), ONE(add_integers, index + order),

      UNARY(neg), UNARY(abs), UNARY(sign), UNARY(floor), UNARY(ceil),
      UNARY(round), UNARY(exp), UNARY(expm1),
      UNARY(sin), UNARY(cos), UNARY(erf), POSITIVE(log), POSITIVE(log1p), POSITIVE(sqrt),
      POSITIVE(rsqrt), ONE(clamp, clamp(a, -1, 1)),

      UNARY(sigmoid), OP(tanh, views, tanh(a)), UNARY(relu), UNARY(silu), UNARY(logsigmoid),
      UNARY(elu), UNARY(leaky_relu), UNARY(gelu), UNARY(softplus),
      ONE(gelu_tanh, gelu(a, {Approximation::Tanh})), OP(glu, ends, glu(a, dim)),
      ALONG(softmax), ALONG(log_softmax),

      BINARY(eq), BINARY(ne), BINARY(lt), BINARY(le), BINARY(gt), BINARY(ge),
      LOGICAL(logical_and), LOGICAL(logical_or), LOGICAL(logical_xor),
      ONE(logical_not, logical_not(mask)), UNARY(isnan), UNARY(isinf), UNARY(isfinite),
      OP(any, reductions, any(mask, dim)), OP(all, reductions, all(mask, dim)),
      ONE(equal, tensor(equal(a, a.detach().clone()))), ONE(allclose, tensor(allclose(a, a))),

      OP(where, broadcasts, where(mask, a, b)), OP(masked_fill, broadcasts, masked_fill(a, mask, 2)),
      OP(masked_select, broadcasts, masked_select(a, mask)), UNARY(tril), UNARY(triu),

      REDUCTION(sum), REDUCTION(mean), REDUCTION(var), REDUCTION(stddev),
      OP(norm, reductions, norm(a, {dim})),
      REDUCTION(logsumexp), OP(prod, reductions, prod(p, dim)), OP(sum_bools, ends, sum(mask, dim)),
      ONE(norm_1, norm(a, {dim}, {.p = 1})), ONE(norm_3, norm(a, {dim}, {.p = 3})),
      OP(normalize, ends, normalize(a, {.dim = dim})),
      OP(cosine_similarity, ends, cosine_similarity(a, b, {.dim = dim})),
      ALONG(cumsum), OP(cumprod, ends, cumprod(p, dim)), OP(logcumsumexp, ends, logcumsumexp(a, dim)),

      REDUCTION(amax), REDUCTION(amin), REDUCTION(argmax), REDUCTION(argmin),
      OP(max, dims, max(a, dim).values), OP(min, dims, min(a, dim).values),
      OP(sort, ends, sort(a, dim).values), OP(topk, ends, topk(a, 5, dim).values),

      OP(argsort, ends, argsort(a, dim)), ONE(unique, unique(index)),
      ONE(bincount, bincount(flatten(index))), ONE(diag, diag(v)),

      ONE(index, a.index({order, indexing::Slice(1)})),
      OP(index_select, dims, index_select(a, dim, order)),
      OP(index_add, ends, index_add(a, dim, order, b)),
      OP(index_copy, ends, index_copy(a, dim, order, b)),
      OP(gather, dims, gather(a, dim, index)), OP(scatter, ends, scatter(a, dim, index, b)),
      OP(scatter_add, ends, scatter_add(a, dim, index, b)), ONE(nonzero, nonzero(mask)),
      OP(unfold, ends, unfold(a, dim, 3, 1)), ALONG(flip), ONE(one_hot, one_hot(index.select(1, 0), 256)),
      ONE(embedding, embedding(index.select(1, 0), a)),

      OP(cat, ends, cat({a, b}, dim)), OP(stack, ends, stack({a, b}, 2 * dim)),
      ONE(repeat, repeat(a, {2, 2})), OP(repeat_interleave, ends, repeat_interleave(a, 4, dim)),
      OP(roll, ends, roll(a, 3, dim)), ONE(pad, pad(a, {1, 2, 3, 4})),
      OP(split, ends, cat(split(a, 64, dim), dim)), OP(chunk, ends, cat(chunk(a, 4, dim), dim)),
      OP(unbind, ends, stack(unbind(a, dim))),

      OP(reshape, views, -reshape(a, {64, -1})), ONE(view, -a.view({64, -1})),
      ONE(flatten, -flatten(a)), ONE(squeeze, -squeeze(a.view({1, -1}))),
      ONE(unsqueeze, -unsqueeze(a, 1)), ONE(t, a.t().contiguous()),
      OP(transpose, {"middle"}, transpose(a, 0, 1).contiguous()),
      OP(permute, {"middle"}, permute(a, {2, 0, 1}).contiguous()),
      OP(expand, (Layouts{"row", "column"}), expand(b, a.shape()).contiguous()),
      OP(slice, ends, slice(a, dim, 16, -16).clone()), OP(select, dims, select(a, dim, 5).clone()),
      OP(slice_step, ends, slice(a, dim, 0, INT64_MAX, 2).clone()),

      ONE(clone, a.clone()), OP(contiguous, {"strided"}, a.contiguous()), ONE(to, a.to(DType::Float64)),
      ONE(to_integers, a.to(DType::Int64)), ONE(to_bools, a.to(DType::Bool)),
      ONE(from_integers, index.to(DType::Float32)), ONE(from_bools, mask.to(DType::Float32)),
      OP(copy_, broadcasts, empty(a.shape()).copy_(b.detach())), ONE(fill_, empty(a.shape()).fill_(2)),
      ONE(zero_, empty(a.shape()).zero_()),
      ONE(add_, ones_like(a).add_(b.detach())), ONE(sub_, ones_like(a).sub_(b.detach())),
      ONE(mul_, ones_like(a).mul_(b.detach())), ONE(div_, ones_like(a).div_(b.detach())),

      ONE(matmul, matmul(a, slice(b, 0, 0, 256))), ONE(matmul_vector, matmul(a, v)),
      OP(matmul_batched, {"middle"}, matmul(a, b.transpose(1, 2))),
      OP(bmm, {"middle"}, bmm(a, b.transpose(1, 2))),
      ONE(linear, linear(a, slice(b, 0, 0, 256), v)), ONE(linear_one_row, linear(unsqueeze(v, 0), a)),
      OP(einsum, {"middle"}, einsum("bqd,bkd->bqk", {a, b})),

      ONE(linspace, linspace(0, 1, a.numel())), ONE(from_blob, from_blob(a.values<float>().data(), a.shape())),
      RANDOM(rand_like, rand_like(a)), RANDOM(randn_like, randn_like(a)),
      ONE(zeros, zeros(a.shape())), ONE(ones, ones(a.shape())), ONE(full, full(a.shape(), 2.0)),
      UNARY(zeros_like), UNARY(ones_like), ONE(full_like, full_like(a, 2)), ONE(eye, eye(724)),
      ONE(arange, arange(a.numel())), ONE(tensor, tensor(std::vector<float>(a.numel(), 2))),

      RANDOM(empty, empty(a.shape())), RANDOM(rand, rand(a.shape())), RANDOM(randn, randn(a.shape())),
      RANDOM(randint, randint(1000, a.shape())), RANDOM(randperm, randperm(a.numel())),
      RANDOM(dropout, dropout(a, 0.1)), RANDOM(dropout_mask, dropout_mask(a.shape(), 0.1)),
      RANDOM(multinomial, multinomial(p, 1)), RANDOM(multinomial_replaced, multinomial(p, 8, {true})),
  };
  // clang-format on
}

/// `b` and `mask` have the shape `other`.
Inputs inputs_of(const Dims& shape, const Dims& other, int64_t dim) {
  return {randn(shape).requires_grad_(),
          randn(other).requires_grad_(),
          exp(randn(shape) / 64).requires_grad_(),
          randn({256}).requires_grad_(),
          rand(other) < 0.5,
          randperm(shape[dim]),
          sort(rand(shape), dim).indices,
          dim};
}

}  // namespace

void ops(const Options& options) {
  manual_seed(0);
  const Dims matrix{2048, 256}, cube{32, 64, 256}, flat{matrix.product()};
  std::map<std::string, Inputs> layouts{
      {"", inputs_of(matrix, matrix, 1)},          {"row", inputs_of(matrix, {256}, 1)},
      {"column", inputs_of(matrix, {2048, 1}, 1)}, {"first", inputs_of(matrix, matrix, 0)},
      {"middle", inputs_of(cube, cube, 1)},        {"all", inputs_of(flat, flat, 0)}};
  layouts["last"] = layouts["transposed"] = layouts["strided"] = layouts[""];
  const Tensor values = layouts[""].a.detach();
  layouts["transposed"].a = values.t().clone().t().requires_grad_();
  layouts["strided"].a = select(stack({values, values}, 2), 2, 0).requires_grad_();

  TensorDict tensors;
  for (const auto& [name, x] : layouts) {
    const TensorDict fields{
        {"a", x.a},       {"b", x.b},         {"p", x.p},         {"v", x.v},
        {"mask", x.mask}, {"order", x.order}, {"index", x.index}, {"dim", tensor(x.dim)}};
    for (const auto& [field, value] : fields) tensors[name + "." + field] = value;
  }

  std::vector<Line> lines;
  for (const Op& op : op_table()) {
    for (const std::string& layout : op.layouts) {
      const Inputs& x = layouts.at(layout);
      Line line{.name = layout.empty() ? op.name : op.name + ":" + layout,
                .run = [run = op.run, &x] { return run(x); },
                .leaves = {x.a, x.b, x.p, x.v}};
      if (op.is_random) line.comparable = [run = line.run] { return ones_like(run()); };
      if (is_chosen(options, line.name)) lines.push_back(line);
    }
  }
  compare_lines(options, "pytorch_ops.py", tensors, lines);
}

}  // namespace bench
