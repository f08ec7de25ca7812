// One line gives an op every check. tests/reference/ops.py has the same table for PyTorch.
#include <cmath>
#include <map>

#include "support.hpp"

namespace {

struct Op {
  std::string name;
  Tensor (*run)(const Tensor& a, const Tensor& b);
};

Tensor cube(const Tensor& x) { return reshape(x, {x.size(0), 2, 2}); }

#define OP(name, ...)                                                                   \
  Op {                                                                                  \
    name, [](const Tensor& a, [[maybe_unused]] const Tensor& b) { return __VA_ARGS__; } \
  }

const std::vector<Op> ops{
    OP("add", a + b),
    OP("sub", a - b),
    OP("mul", a* b),
    OP("div", a / b),
    OP("broadcast", slice(a, 1, 0, 1) * slice(b, 0, -1)),
    OP("numbers", (2 - a) / 3 + 1 / b),
    OP("neg", -a),
    OP("pow", pow(abs(a), b)),
    OP("cube", pow(a, 3)),
    OP("square", pow(a, 2)),
    OP("power of a number", pow(2, a)),
    OP("exp", exp(a)),
    OP("log", log(a + 1)),
    OP("log1p", log1p(a)),
    OP("sqrt", sqrt(a + 1)),
    OP("rsqrt", rsqrt(a + 1)),
    OP("abs", abs(a)),
    OP("sin", sin(a)),
    OP("cos", cos(a)),
    OP("erf", erf(a)),
    OP("clamp", clamp(a, -0.3, 0.5)),
    OP("clamp above", clamp(a, {.max = 0.5})),
    OP("minimum", minimum(a, b)),
    OP("maximum", maximum(a, b)),
    OP("sigmoid", sigmoid(a)),
    OP("tanh", tanh(a)),
    OP("relu", relu(a)),
    OP("leaky_relu", leaky_relu(a, {.negative_slope = 0.2})),
    OP("gelu", gelu(a)),
    OP("gelu tanh", gelu(a, {.approximate = Approximation::Tanh})),
    OP("silu", silu(a)),
    OP("softplus", softplus(a, {.beta = 2, .threshold = 1})),
    OP("sum", sum(a)),
    OP("sum dim", sum(a, 0, {.keepdim = true})),
    OP("sum dims", sum(cube(a), {0, 2})),
    OP("mean", mean(a, 0)),
    OP("var", var(a, 0)),
    OP("var uncorrected", var(a, 1, {.correction = 0, .keepdim = true})),
    OP("max", max(a)),
    OP("min", min(a)),
    OP("amax", amax(cube(a), {0, 2})),
    OP("max dim", max(a, 1).values),
    OP("min dim", min(a, 0, {.keepdim = true}).values),
    OP("logsumexp", logsumexp(a, 0)),
    OP("norm", norm(a, {1})),
    OP("norm 1", norm(a, {0}, {.p = 1})),
    OP("norm 3", norm(a, {1}, {.p = 3})),
    OP("norm inf", norm(a, {1}, {.p = inf})),
    OP("cumsum", cumsum(a, 0)),
    OP("softmax", softmax(a, 1)),
    OP("softmax first", softmax(cube(a), 0)),
    OP("log_softmax", log_softmax(a, -1)),
    OP("log_softmax first", log_softmax(a, 0)),
    OP("matmul", matmul(a.t(), b)),
    OP("matmul batched", matmul(unsqueeze(cube(a), 1), cube(b))),
    OP("matmul folded", matmul(cube(a), reshape(b, {2, -1}))),
    OP("matmul vector", matmul(select(a, 1, 0), b)),
    OP("dot", matmul(select(a, 1, 0), select(b, 1, 1))),
    OP("linear", linear(cube(a), slice(b, 1, 0, 2), select(b, 1, 3))),
    OP("reshape", reshape(a.t(), {2, -1})),
    OP("transpose", transpose(cube(a), 0, -1)),
    OP("permute", permute(cube(a), {2, 0, 1})),
    OP("expand", expand(slice(a, 1, 0, 1), {2, -1, 3})),
    OP("squeeze", squeeze(unsqueeze(unsqueeze(a, 1), 0), 0)),
    OP("flatten", flatten(cube(a), 0, 1)),
    OP("slice", slice(a, 1, -3, 99, 2)),
    OP("select", a[-1]),
    OP("clone", a.clone()),
    OP("flip", flip(a, {0, 1})),
    OP("cat", cat({a, b, a}, 1)),
    OP("stack", stack({a, b}, -1)),
    OP("split", split(a, {1, 3}, 1)[1]),
    OP("chunk", chunk(a, 2).back()),
    OP("unbind", unbind(a, 1)[2]),
    OP("pad", pad(a, {2, -1, 0, 1}, {.value = 7})),
    OP("tril", tril(a, 1)),
    OP("triu", triu(a)),
    OP("index_select", index_select(a, 1, tensor({3, 0, 3}))),
    OP("index_add", index_add(a, 1, tensor({1, 0, 1, 3}), b)),
    OP("index_copy", index_copy(a, 1, tensor({2, 0}), slice(b, 1, 0, 2))),
    OP("gather", gather(a, 1, tensor({{3, 3}, {0, 1}}))),
    OP("scatter_add", scatter_add(a, 0, tensor({{2, 0}, {2, 1}}), b)),
    OP("embedding", embedding(tensor({{2, 0, 2}}), a)),
    OP("masked_fill", masked_fill(a, b > 0, 3)),
    OP("masked_select", masked_select(a, b > 0)),
    OP("where", where(a > b, a, b* b)),
    OP("sort", sort(a, 0).values),
    OP("topk", topk(a, 2).values),
    OP("sort indices", sort(a, -1, {.descending = true}).indices),
    OP("topk smallest", topk(a, 1, 0, {.largest = false}).indices),
    OP("sign", sign(a)),
    OP("floor", floor(3 * a)),
    OP("ceil", (3 * a).ceil()),
    OP("bmm", cube(a).bmm(cube(b))),
    OP("diag", a.diag(1)),
    OP("diag of a vector", a.select(1, 0).diag(-2)),
    OP("argsort", a.argsort(0, {.descending = true})),
    OP("unique", (a > 0).sum(0).unique()),
    OP("bincount", (a > 0).sum(1).bincount({.minlength = 4})),
    OP("round", round(5 * a)),
    OP("expm1", expm1(2 * a)),
    OP("logaddexp", logaddexp(a, b)),
    OP("logaddexp of equals", logaddexp(a, a)),
    OP("remainder", remainder(3 * a, b)),
    OP("remainder by a number", remainder(a, -0.375)),
    OP("floor_divide", floor_divide(3 * a, b)),
    OP("logsigmoid", logsigmoid(a)),
    OP("elu", elu(a, {.alpha = 0.5})),
    OP("glu", glu(a)),
    OP("std", stddev(a, 0)),
    OP("std uncorrected", stddev(a, 1, {0, true})),
    OP("prod", prod(a)),
    OP("prod dim", prod(a, 0, {.keepdim = true})),
    OP("cumprod", cumprod(a, 0)),
    OP("cumprod with zeros", cumprod(a - masked_fill(a, b > 0, 0), -1)),
    OP("logcumsumexp", logcumsumexp(a, 1)),
    OP("logcumsumexp first", logcumsumexp(cube(a), 0)),
    OP("normalize", normalize(a)),
    OP("normalize 1", normalize(a, {1, 0, 1.5})),
    OP("cosine_similarity", cosine_similarity(a, slice(b, 0, -1))),
    OP("repeat", repeat(a, {2, 1, 3})),
    OP("repeat_interleave", repeat_interleave(a, 2, 0)),
    OP("repeat_interleave flat", repeat_interleave(a, 3)),
    OP("repeat_interleave counts", repeat_interleave(a, tensor({2, 0, 1, 3}), -1)),
    OP("roll", roll(a, {-4, 1}, {0, 1})),
    OP("roll flat", roll(a, 17)),
    OP("unfold", unfold(cube(a), 0, 2, 1)),
    OP("unfold last", unfold(a, -1, 1, 2)),
    OP("scatter", scatter(a, 0, tensor({{2, 0}, {0, 1}}), b)),
    OP("scatter a number", scatter(a, 1, tensor({{3, 3}, {0, 1}}), 7)),
    OP("nonzero", nonzero(relu(cube(a)))),
    OP("einsum", einsum("bij,bkj->bki", {cube(a), cube(b)})),
    OP("einsum implicit", einsum("ja, jB", {a, b})),
    OP("einsum diagonal", einsum("iji->ij", {permute(cube(a), {1, 0, 2})})),
    OP("einsum outer", einsum("ij,kl->ki", {a, b})),
    OP("einsum dots", einsum("...i,...i", {unsqueeze(cube(a), 1), cube(b)})),
    OP("einsum of three", einsum("ij,ik,ljj->k", {slice(a, 1, 0, 1), b, cube(b)})),
    OP("compare", stack({a<b, a <= 0, a> b, a >= 0, a == 0, ne(a, a)})),
    OP("logic", (~(a > 0) & (b > 0)) ^ logical_or(a, b > 0)),
    OP("any", any(a > 0.9, 0)),
    OP("all", all(a > -0.9, 0)),
    OP("isnan", stack({isnan(a), isinf(a), isfinite(a)})),
    OP("argmax", argmax(a, 1)),
    OP("argmin", argmin(a)),
    OP("one_hot", one_hot(argmax(a, 1), 5)),
    OP("allclose", tensor({allclose(a, a), allclose(a, b), allclose(a, a, {.equal_nan = true})})),
};

/// The same values, with neither stride 1 and the columns first.
Tensor scattered(const Tensor& x) { return select(stack({x.t(), x.t() + 9}, 2), 2, 0).t(); }

void check_ordinary(const Op& op, const TensorDict& expected) {
  for (const DType dtype : {f32, f64}) {
    const Tensors x{leaf({3, 4}, 0, dtype), leaf({3, 4}, 7, dtype)};
    for (const Tensor& y : {op.run(x[0], x[1]), op.run(scattered(x[0]), scattered(x[1]))}) {
      const Tensor& wanted = expected.at(op.name);
      CHECK_CLOSE(y, wanted);
      CHECK(y.dtype() == (is_floating(wanted.dtype()) ? dtype : wanted.dtype()));
      if (is_floating(y.dtype()))
        CHECK_CLOSE(values_and_gradients({y}, x), expected.at(op.name + "/gradients"));
    }
  }
}

void check_derivatives(const Op& op) {
  const TensorFunction f = [&](const Tensors& x) { return op.run(x[0], x[1]); };
  const Tensors x{leaf({3, 4}), leaf({3, 4}, 7)};
  CHECK(gradcheck(f, x));
  CHECK(gradgradcheck(f, x));
}

/// What is said by each op that PyTorch too refuses for a [0, 4] tensor.
const std::map<std::string, std::string> refusals_of_empty{
    {"max", "max: dim 0 of shape [0, 4] is empty"},
    {"min", "min: dim 0 of shape [0, 4] is empty"},
    {"amax", "max: dim 0 of shape [0, 2, 2] is empty"},
    {"min dim", "min: dim 0 of shape [0, 4] is empty"},
    {"select", "index -1 is out of range for size 0, in shape [0, 4]"},
    {"gather", "gather: an index of shape [2, 2] is larger than shape [0, 4]"},
    {"scatter_add", "scatter_add: expected a Float64 source that covers the index's shape [2, 2]"},
    {"embedding", "embedding: index 2 is out of range for size 0"},
    {"topk smallest", "topk: cannot take 1 elements along dim 0 of shape [0, 4]"},
    {"unfold", "unfold: cannot take windows of 2, 1 apart, along dim 0 of shape [0, 2, 2]"},
    {"scatter", "scatter: expected a Float64 source that covers the index's shape [2, 2]"},
    {"scatter a number", "scatter: an index of shape [2, 2] is larger than shape [0, 4]"},
    {"argmin", "argmin: dim 0 of shape [0] is empty"},
};

void check_empty(const Op& op, const TensorDict& expected) {
  const Tensor x = leaf({0, 4});
  if (!expected.contains(op.name + "/empty")) {
    REQUIRE_MESSAGE(refusals_of_empty.contains(op.name), "list the words of this op's refusal");
    CHECK_REFUSED(refusals_of_empty.at(op.name), op.run(x, x));
    return;
  }
  const Tensor y = op.run(x, x);
  CHECK_CLOSE(y, expected.at(op.name + "/empty"));
  if (y.requires_grad()) CHECK(grad(sum(y), x)[0].shape() == x.shape());
}

void check_special(const Op& op, const TensorDict& expected) {
  for (const DType dtype : {f32, f64}) {
    const Tensor x =
        tensor({test::nan, 1, 0.0, -0.0, inf, -inf, 200, 0.5, 1e30, -1e20, -200, -1}, dtype);
    const Tensor y =
        op.run(reshape(x, {3, 4}), reshape(cat({slice(x, 0, 7), slice(x, 0, 0, 7)}), {3, 4}));
    // PyTorch's Float32 norms overflow where spool's do not.
    const DType exact = op.name.starts_with("norm") || op.name == "cosine_similarity" ? f64 : dtype;
    const Tensor wanted = expected.at(fmt::format("{}/special {}", op.name, exact));
    CHECK_CLOSE(y, wanted);
    // The reciprocal tells the two zeros apart.
    const Tensor zero = (y == 0) & (wanted == 0);
    CHECK_CLOSE(1 / masked_select(y, zero), 1 / masked_select(wanted, zero));
  }
}

}  // namespace

TEST_CASE("every op matches PyTorch, is differentiable twice, and leaks nothing") {
  const TensorDict expected = reference("ops");
  for (const Op& op : ops) {
    CAPTURE(op.name);
    const int64_t memory = memory_in_use();
    on_every_simd_target([&] {
      check_ordinary(op, expected);
      check_special(op, expected);
    });
    CHECK_NOTHROW(check_derivatives(op));
    CHECK_NOTHROW(check_empty(op, expected));
    CHECK(memory_in_use() == memory);
  }
}

TEST_CASE("ties share a gradient, and corners have finite ones") {
  const Tensor x = tensor({0.0, 0.0}).requires_grad_();
  const auto slope = [&](const Tensor& y) { return grad(sum(y), x)[0]; };
  CHECK_CLOSE(slope(max(x)), full({2}, 0.5));
  CHECK_CLOSE(slope(maximum(x, 0)), full({2}, 0.5));
  CHECK_CLOSE(slope(max(x, 0).values), tensor({1, 0}));
  CHECK_CLOSE(slope(clamp(x + tensor({0.5, 1.0}), 0, 1)), tensor({1, 0}));
  CHECK_CLOSE(slope(softplus(x + 1000)), ones({2}));
  CHECK_CLOSE(slope(elu(x + tensor({0, 1000}), {.alpha = 3})), tensor({3, 1}));
  CHECK_CLOSE(slope(logsigmoid(x - tensor({0, 1000}))), tensor({0.5, 1}));
  CHECK_CLOSE(slope(logaddexp(x + tensor({-inf, 0}), -inf)), tensor({0.5, 1}));
  CHECK_CLOSE(slope(logcumsumexp(x + tensor({-inf, 0}), 0)), tensor({0, 1}));
  CHECK_CLOSE(slope(scatter(zeros({1}), 0, tensor({0, 0}), x)), tensor({0, 1}));
  for (const Tensor& flat_here :
       {abs(x), relu(x), clamp(x, 0, 1), clamp(x, {.min = 0}), norm(x), norm(x, {}, {.p = 3}),
        pow(x, 0), pow(0, x + 1), stddev(x), prod(x)})
    CHECK_CLOSE(slope(flat_here), zeros({2}));
}

TEST_CASE("integer ops stay exact") {
  CHECK(ints(pow(tensor({3, -2}), 39)) == Ints{4052555153018976267, -549755813888});
  CHECK(ints(cumsum(tensor({true, false, true}), 0)) == Ints{1, 1, 2});
  CHECK(ints(clamp(abs(tensor({-5, 0, 2})), 1, 4)) == Ints{4, 1, 2});
  CHECK(ints(one_hot(tensor({1, 0}))) == Ints{0, 1, 1, 0});
  const Tensor a = tensor(Ints{7, -7, 7, INT64_MAX, INT64_MIN});
  const Tensor b = tensor({2, 2, -2, 10, -1});
  CHECK(ints(floor_divide(a, b)) == Ints{3, -4, -4, INT64_MAX / 10, INT64_MIN});
  CHECK(ints(remainder(a, b)) == Ints{1, 1, -1, 7, 0});
  CHECK(ints(sign(floor(round(a)))) == Ints{1, -1, 1, 1, -1});
  CHECK(ints(prod(full({3, 13}, 3))) == Ints{4052555153018976267});
}

TEST_CASE("rounding and expm1 keep their last digits, and numbers still go to the C library") {
  on_every_simd_target([] {
    CHECK(equal(round(tensor({0.49999997, 1.5, 2.5, -3.5, 8388609.0})),
                tensor({0.0, 2.0, 2.0, -4.0, 8388609.0})));
    CHECK(floor_divide(tensor(1.0, f64), 0.1).item() == 9);
    CHECK_CLOSE(expm1(tensor({1e-20, -1e-6})) / tensor({1e-20, -1e-6}), ones({2}));
  });
  CHECK(floor(2.5) + round(2.5F) + expm1(0) == 5);
  CHECK(remainder(5.0, 2.0) + remainder(7, 2) == 0);
}

TEST_CASE("einsum, repeats and windows say what does not fit") {
  const Tensor x = ones({2, 3});
  CHECK_REFUSED("got \"...i...\"", einsum("...i...", {ones({2})}));
  CHECK_REFUSED("takes 2 operands", einsum("ij,jk", {x}));
  CHECK_REFUSED("does not fit shape [2, 3]", einsum("ijk...", {x}));
  CHECK_REFUSED("letters", einsum("i1", {x}));
  CHECK_REFUSED("sizes 3 and 2 of 'j'", einsum("ij,jk", {x, x}));
  CHECK_REFUSED("repeats in one operand", einsum("ii", {x}));
  CHECK_REFUSED("in no operand", einsum("ij->k", {x}));
  CHECK_REFUSED("twice", einsum("ij->ii", {x}));
  CHECK_REFUSED("a count for each dim", repeat(x, {2}));
  CHECK_REFUSED("-1 times", repeat(x, {1, -1}));
  CHECK_REFUSED("-1 times", repeat_interleave(x, tensor({1, -1}), 0));
  CHECK_REFUSED("1 or 6 Int64 counts", repeat_interleave(x, tensor({1, 1})));
  CHECK_REFUSED("do not match", roll(x, {1, 1}, 0));
  CHECK_REFUSED("windows of 4", unfold(x, 1, 4, 1));
  CHECK_REFUSED("halves", glu(x));
  CHECK_REFUSED("division by 0", remainder(arange(2), 0));
}

TEST_CASE("multinomial and randperm draw what they should") {
  manual_seed(0);
  const Tensor weights = tensor({1.0, 0.0, 3.0, 0.0});
  const auto shares = [](const Tensor& draws) {
    return mean(one_hot(flatten(draws), 4).to(f64), 0);
  };
  CHECK_CLOSE(shares(multinomial(weights, 8000, {.replacement = true})), weights / 4, 0.02);
  const Tensor pairs = multinomial(expand(weights, {8000, 4}), 2);
  CHECK_CLOSE(shares(select(pairs, 1, 0)), weights / 4, 0.02);
  CHECK(all(sum(pairs, 1) == 2).item<bool>());
  CHECK_REFUSED("at least 3 weights", multinomial(weights, 3));
  CHECK_REFUSED("not negative", multinomial(-weights, 1));
  const Tensor order = randperm(50);
  CHECK((equal(sort(order).values, arange(50)) && !equal(order, arange(50))));
}

TEST_CASE("no norm overflows or underflows on the way to a result that fits") {
  for (const auto& [unit, dtype] :
       {std::pair{1e19, f32}, {1e-25, f32}, {1e160, f64}, {1e-170, f64}}) {
    const Tensor x = (tensor({3, 4}, dtype) * unit).requires_grad_();
    CHECK_CLOSE(norm(x) / unit, tensor(5.0));
    CHECK_CLOSE(grad(norm(x), x)[0], tensor({0.6, 0.8}, f64));
    CHECK_CLOSE(norm(x, {}, {.p = 3}) / unit, tensor(std::cbrt(91.0), f64));
    if (unit < 1) continue;

    x.set_grad(x.detach().clone());
    optim::clip_grad_norm_({x}, 1);
    CHECK_CLOSE(x.grad(), tensor({0.6, 0.8}, f64));
    nn::RMSNorm rms(2, {.eps = 0});
    nn::LayerNorm layer(3, {.eps = 0});
    rms.to(dtype);
    layer.to(dtype);
    CHECK_CLOSE(rms(x), rms(tensor({3, 4}, dtype)));
    const Tensor small = tensor({1, -20, 40}, dtype).requires_grad_();
    const Tensor expected = values_and_gradients({layer(small)}, {small});
    CHECK_CLOSE(values_and_gradients({layer(small * unit)}, {small}), expected);
    CHECK_CLOSE(grad(mixture({layer(small * unit)}), small, {.create_graph = true})[0],
                grad(mixture({layer(small)}), small)[0]);
  }
  CHECK_CLOSE(nn::BatchNorm1d(1)(tensor({{3e19}, {-5e19}})), tensor({{1.0}, {-1.0}}));
  const Tensor w = zeros({2}).requires_grad_();
  w.set_grad(full({2}, 3e38));
  optim::clip_grad_norm_({w}, 1);
  CHECK_CLOSE(w.grad(), full({2}, std::sqrt(0.5)));
}

TEST_CASE("a line of logsumexp that is all -inf leaves the other gradients alone") {
  const Tensor x = tensor({{-inf, -inf}, {0, 0}}).requires_grad_();
  CHECK_CLOSE(logsumexp(x, 1), tensor({-inf, std::log(2.0)}));
  CHECK_CLOSE(grad(logsumexp(x, 1)[1], x)[0], tensor({{0, 0}, {0.5, 0.5}}));
}

TEST_CASE("tensors with no dims or no elements are joined and indexed as in PyTorch") {
  CHECK_CLOSE(cat({zeros({0}), ones({2, 2})}, 1), ones({2, 2}));
  CHECK(cat({zeros({0}), zeros({0})}, 3).shape() == Dims{0});
  const Tensor three = tensor(3.0);
  const Tensor first = tensor({0});
  CHECK_CLOSE(index_select(three, 0, first), three);
  CHECK_REFUSED("takes one index", index_select(three, 0, tensor({0, 0})));
  CHECK_CLOSE(gather(three, 0, tensor({0, 0})), tensor({3, 3}));
  CHECK_CLOSE(gather(tensor({1.0, 2.0}), 0, tensor(1)), tensor(2));
  CHECK(gather(ones({2, 3}), 0, zeros({0}, DType::Int64)).shape() == Dims{0});
  CHECK_CLOSE(index_add(three, 0, first, three), tensor(6));
  CHECK_CLOSE(index_copy(three, 0, first, ones({1})), tensor(1));
  CHECK_CLOSE(index_copy(ones({2}), 0, first, three), tensor({3, 1}));
  CHECK_CLOSE(scatter_add(three, 0, tensor({0, 0}), ones({2})), tensor(5));
  CHECK_CLOSE(scatter_add(ones({3}), 0, tensor(1), three), tensor({1, 4, 1}));
  CHECK_CLOSE(scatter(three, 0, first, 5), tensor(5));
  CHECK_CLOSE(unfold(three, 0, 1, 1), tensor({3}));
  CHECK_CLOSE(roll(prod(cumprod(three, 0)), 1), three);
  CHECK_CLOSE(einsum(",i", {three, repeat(three, {2})}), tensor({9, 9}));
  CHECK(nonzero(three).shape() == Dims{1, 0});
}
