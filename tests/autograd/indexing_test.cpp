#include <sstream>

#include "support.hpp"

namespace {

using namespace spool::indexing;

/// As tests/reference/indexing.py stores it.
struct Expression {
  explicit Expression(const Ints& code) {
    size_t at = 0;
    const auto next = [&] { return code.at(at++); };
    const auto next_shape = [&] {
      Dims sizes;
      for (int64_t dims = next(); dims > 0; --dims) sizes.push_back(next());
      return sizes;
    };
    const auto next_bound = [&] {
      const int64_t bound = next();
      return bound == 99 ? std::nullopt : std::optional(bound);
    };
    shape = next_shape();
    while (at < code.size()) {
      const int64_t kind = next();
      if (kind == 0) indices.emplace_back(next());
      if (kind == 1) indices.emplace_back(Slice{next_bound(), next_bound(), next()});
      if (kind == 2) indices.emplace_back(None);
      if (kind == 3) indices.emplace_back(Ellipsis);
      if (kind < 4) continue;
      const Dims sizes = next_shape();
      indices.emplace_back(from_blob(&code[at], sizes).to(kind == 5 ? DType::Bool : DType::Int64));
      at += sizes.product();
    }
  }

  Tensors inputs() const {
    return {leaf({3, 2, 4}), leaf(shape, 1), leaf(shape.from(shape.size() - 1), 2)};
  }

  /// `laid_out` gives each tensor that is written to its strides.
  Tensors outputs(const Tensors& in, Tensor (*laid_out)(const Tensor&)) const {
    Tensors y{laid_out(in[0]).index(indices)};
    for (const int factor : {2, 3, 4, 5}) y.push_back(laid_out(in[0] * factor));
    y[1].index(indices) = 7;
    if (arange(24).view(3, 2, 4).index(indices).unique().numel() < shape.product()) return y;
    y[2].index(indices) = in[1];
    y[3].index(indices) += in[2];
    y[4].index(indices) *= in[1];
    return y;
  }

  Dims shape;
  std::vector<Index> indices;
};

Tensor as_it_is(const Tensor& x) { return x; }
Tensor column_major(const Tensor& x) { return x.permute(2, 1, 0).clone().permute(2, 1, 0); }

}  // namespace

TEST_CASE("random index expressions read and write as PyTorch's do, with gradients, and batched") {
  const TensorDict stored = reference("indexing");
  for (size_t i = 0; i < stored.size() / 2; ++i) {
    CAPTURE(i);
    const Expression expression(ints(stored.at(fmt::format("{}/index", i))));
    const Tensor expected = stored.at(std::to_string(i));
    const Tensors in = expression.inputs();
    const Tensors y = expression.outputs(in, as_it_is);
    CHECK(y[0].shape() == expression.shape);
    CHECK_CLOSE(values_and_gradients(y, in), expected, 1e-6);
    const auto run = [&](auto layout) { return expression.outputs(in, layout); };
    CHECK_CLOSE(values_and_gradients(batched(std::vector(2, &as_it_is), run)[1], in), expected,
                1e-6);
    CHECK_CLOSE(column_major(in[0]).index(expression.indices), y[0]);
    for (const auto layout : {as_it_is, column_major}) {
      const NoGrad guard;
      CHECK_CLOSE(flat(run(layout)), flat(y));
      CHECK_CLOSE(flat(batched(std::vector(2, layout), run)[1]), flat(y));
    }
    if (i % 10 != 0) continue;
    const TensorFunction cubes = [&](const Tensors& x) {
      Tensors y = expression.outputs(x, as_it_is);
      for (Tensor& each : y) each = each.flatten().pow(3);
      return cat(y);
    };
    CHECK(gradgradcheck(cubes, in));
  }
}

TEST_CASE("an index of an index writes to the first tensor") {
  const Tensor w = tensor({1.0, 2.0}).requires_grad_();
  const Tensor x = zeros({2, 3, 2});
  x[1][-1] = w;
  x[0][Slice(1)][{Slice(), 0}] += w * w;
  x[0][Ints{0}] = 3 * w;
  CHECK_CLOSE(x, tensor({{{3, 6}, {1, 0}, {4, 0}}, {{0, 0}, {0, 0}, {1, 2}}}));
  x[0] = x[1];
  CHECK_CLOSE(grad(sum(x), w)[0], tensor({2, 2}));
}

TEST_CASE("where an index repeats, the last value wins and alone gets the gradient") {
  const Tensor w = tensor({1.0, 2.0, 3.0}).requires_grad_();
  const Tensor x = zeros({2});
  x[tensor({0, -2, 1})] = w;
  CHECK_CLOSE(x, tensor({2, 3}));
  CHECK_CLOSE(grad(sum(x), w)[0], tensor({0, 1, 1}));
}

TEST_CASE("filling rows reuses the tensor's memory, and each row gets its gradient") {
  const Tensor w = leaf({3});
  const Tensor rows = zeros({50, 3}, f64);
  const double* const memory = rows.values<double>().data();
  for (int64_t t = 0; t < 50; ++t) rows[t] = w * t;
  CHECK(rows.values<double>().data() == memory);
  CHECK_CLOSE(grad(sum(rows), w)[0], full({3}, 49 * 25));
}

TEST_CASE("in batched, what was computed before a write keeps the old elements") {
  const Tensor w = leaf({2, 2});
  const auto f = [&](int64_t steps) {
    const Tensor rows = w * steps;
    Tensor before = rows + 1;
    for (int64_t t = 0; t < steps; ++t) {
      before = tanh(before) + rows;
      rows[t % 2] = w[0] * t;
    }
    return cat({rows, before});
  };
  CHECK_CLOSE(values_and_gradients(batched(Ints{3, 1, 4}, f), {w}),
              values_and_gradients({f(3), f(1), f(4)}, {w}));
}

TEST_CASE("a write that the tape cannot record is refused, and changes nothing") {
  const Tensor w = leaf({2});
  const Tensor x = zeros({2, 2}, f64);
  {
    const Tensor row = x[0];
    CHECK_REFUSED("push_back and stack", x[1] = w);
    CHECK_REFUSED("another view", row[0] = w[0]);
  }
  CHECK_REFUSED("statement of its own", x[1] = x[0] + w);
  CHECK_REFUSED("does not broadcast", x[0] = leaf({3}));
  CHECK_REFUSED("NoGrad", w[0] = 1);
  const Tensor h = tanh(w);
  CHECK_REFUSED("saved its elements", h[0] = 0);
  CHECK_REFUSED("expanded", zeros({1}, f64).expand(2, 2)[{Slice(), 0}] = 1);
  const Tensor turned = zeros({2, 2}, f64).t();
  CHECK_REFUSED("contiguous()", turned[0] = w);
  const Tensor picked = x[tensor({0})];
  CHECK_REFUSED("two things", picked.contiguous() += 5);
  CHECK_REFUSED("other temporary", picked.contiguous() = 5);
  CHECK_REFUSED("set_grad", x.t() = x);
  CHECK_REFUSED("would be lost", (x + 1) += 1);
  CHECK((equal(x, zeros_like(x)) && !x.requires_grad()));

  const NoGrad guard;
  w[0] = 5;
  w[w > 4] -= 1;
  CHECK(w[0].item() == 4);
}

TEST_CASE("a write without a gradient reaches every view, and backward notices it") {
  const Tensor x = ones({2, 2});
  const Tensor column = x[{Slice(), 0}];
  const Tensor y = x * leaf({2}, 0, f32);
  x[Slice(1)] = x[Slice(0, 1)] + 1;
  CHECK_CLOSE(column, tensor({1, 2}));
  CHECK_REFUSED("written to since", sum(y).backward());
  Tensor copy = x[tensor({0})];
  copy += 1;
  CHECK(x[{0, 0}].item() == 1);
}

TEST_CASE("a wrong index names the rule") {
  const Tensor x = zeros({2, 3});
  CHECK_REFUSED("3 dims are indexed", x[{0, 0, 0}]);
  CHECK_REFUSED("index 3 is out of range for size 3", x[{tensor({0}), tensor({3})}]);
  CHECK_REFUSED("index -3 is out of range", x[-3]);
  CHECK_REFUSED("a mask of shape [3]", x[ones({3}, DType::Bool)]);
  CHECK_REFUSED("Int64 or Bool", x[ones({1})]);
  CHECK_REFUSED("do not broadcast", x[{tensor({0, 1}), tensor({0, 1, 2})}]);
  CHECK_REFUSED("one index may be an Ellipsis", x[{Ellipsis, Ellipsis}]);
  CHECK_REFUSED("flip", x[Slice(None, None, -1)]);
}

TEST_CASE("shapes and chunks unpack, rows iterate, and shapes and dtypes print") {
  const Tensor x = arange(6).view(-1, 3);
  const auto [rows, columns] = x.shape<2>();
  const auto [a, b, c] = x.chunk<3>(-1);
  std::ostringstream out;
  out << rows << columns << c.shape() << x.dtype();
  for (const Tensor row : x) out << row.sum().item<int>();
  CHECK(out.str() == "23[2, 1]Int64312");
  CHECK_REFUSED("expected 3 dims", x.shape<3>());
  CHECK_REFUSED("gives 2 pieces", x.chunk<3>(0));
  CHECK_CLOSE(x.where(x > 3, -1), tensor({{-1, -1, -1}, {-1, 4, 5}}));
  CHECK_CLOSE(linspace(-1, 1, 5), tensor({-1.0, -0.5, 0.0, 0.5, 1.0}));
  CHECK_CLOSE(linspace(2, 9, 1), tensor({2}));
  CHECK((randn_like(leaf({2})).dtype() == f64 && rand_like(ones({3})).shape() == Dims{3}));
  CHECK_REFUSED("bmm: expected", bmm(ones({1, 2, 2}), ones({3, 2, 2})));
}
