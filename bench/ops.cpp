// peers/pytorch_ops.py has the same table for PyTorch.
#include "table.hpp"

namespace bench {
namespace {

/// `a` and `b` are normal, and each row of `index` is an order of the columns.
struct Op {
  const char* name;
  Tensor (*run)(const Tensor& a, const Tensor& b, const Tensor& index);
};

#define OP(name, ...)                                                      \
  Op {                                                                     \
    name, [](const Tensor& a, [[maybe_unused]] const Tensor& b,            \
             [[maybe_unused]] const Tensor& index) { return __VA_ARGS__; } \
  }

Tensor heads(const Tensor& x) { return reshape(x, {32, 64, 64}); }

constexpr std::array op_table{
    OP("pow3", pow(a, 3)),
    OP("less", a < b),
    OP("where", where(a > 0, a, b)),
    OP("gather", gather(a, 1, index)),
    OP("sort", sort(a).values),
    OP("topk", topk(a, 5).values),
    OP("softplus", softplus(a)),
    OP("gelu", gelu(a)),
    OP("softmax_dim0", softmax(a, 0)),
    OP("amax_dim0", amax(a, 0)),
    OP("amax_dim1", amax(a, 1)),
    OP("transposed_copy", a.t().contiguous()),
    OP("einsum", einsum("bqd,bkd->bqk", {heads(a), heads(b)})),
    OP("repeat", repeat(a, {2, 2})),
    OP("repeat_interleave", repeat_interleave(a, 4, 0)),
    OP("roll", roll(a, 3, 1)),
    OP("unfold", unfold(a, 0, 3, 1)),
    OP("scatter", scatter(a, 1, index, b)),
    OP("nonzero", nonzero(a > 1)),
    OP("std", stddev(a, 1)),
    OP("prod", prod(1 + a / 16, 1)),
    OP("cumprod", cumprod(1 + a / 16, 1)),
    OP("logcumsumexp", logcumsumexp(a, 1)),
    OP("logaddexp", logaddexp(a, b)),
    OP("logsigmoid", logsigmoid(a)),
    OP("expm1", expm1(a)),
    OP("floor", floor(a)),
    OP("round", round(a)),
    OP("sign", sign(a)),
    OP("remainder", remainder(a, b)),
    OP("floor_divide", floor_divide(a, b)),
    OP("elu", elu(a)),
    OP("glu", glu(a)),
    OP("normalize", normalize(a)),
    OP("cosine_similarity", cosine_similarity(a, b)),
};

}  // namespace

void ops(const Options& options) {
  manual_seed(0);
  const Tensor a = randn({512, 256}).requires_grad_();
  const Tensor b = randn(a.shape()).requires_grad_();
  const Tensor index = sort(rand(a.shape())).indices;
  std::vector<Line> lines;
  for (const Op& op : op_table) {
    if (is_chosen(options, op.name))
      lines.push_back({op.name, [&] { return op.run(a, b, index); }});
  }
  compare_lines(options, "pytorch_ops.py", {{"a", a}, {"b", b}, {"index", index}}, lines);
}

}  // namespace bench
