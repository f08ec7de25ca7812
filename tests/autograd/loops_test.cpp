// The kernels behind single ops, at sizes that reach their vector loops, tiles and edges.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "support.hpp"

namespace {

using Reals = std::vector<double>;

/// `f` of each line along dim 1 of `[outer, size, inner]`, by plain loops.
Tensor by_lines(const Tensor& x, const std::function<Reals(Reals)>& f) {
  const Reals values = x.to_vector<double>();
  const int64_t size = x.size(1), inner = x.size(2);
  Reals results;
  for (int64_t line = 0; line < x.size(0) * inner; ++line) {
    Reals elements(size);
    for (int64_t i = 0; i < size; ++i)
      elements[i] = values[(line / inner * size + i) * inner + line % inner];
    for (const double result : f(elements)) results.push_back(result);
  }
  return reshape(tensor(results), {x.size(0), inner, -1}).transpose(1, 2);
}

/// NaN is the largest.
bool before(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

Reals stable_order(const Reals& line, bool descending) {
  Reals order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](double i, double j) {
    const double a = line[static_cast<size_t>(descending ? j : i)];
    const double b = line[static_cast<size_t>(descending ? i : j)];
    return before(a, b) || (!before(b, a) && i < j);
  });
  return order;
}

const std::vector<Dims> shapes{{3, 1, 5},  {2, 3, 1},  {2, 37, 1},  {1, 4203, 1},
                               {2, 70, 3}, {2, 6, 19}, {1, 131, 35}};

/// Within `units` in the last place of a Float32, and with the same sign even at 0.
void check_digits(const Tensor& got, const Tensor& exact, double units) {
  const Reals actual = got.to_vector<double>();
  const Reals wanted = exact.to(f32).to_vector<double>();
  int64_t wrong = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool close =
        std::abs(actual[i] - wanted[i]) <= units * 0x1p-23 * std::abs(wanted[i]) + 1e-37 &&
        std::isfinite(wanted[i]);
    const bool right = std::isnan(wanted[i])
                           ? std::isnan(actual[i])
                           : (close || actual[i] == wanted[i]) &&
                                 std::signbit(actual[i]) == std::signbit(wanted[i]);
    if (!right && wrong++ == 0)
      MESSAGE(fmt::format("element {} is {}, not {}", i, actual[i], wanted[i]));
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("reductions and running totals agree with plain loops along every kind of line") {
  on_every_simd_target([] {
    for (const Dims& shape : shapes) {
      for (const DType dtype : {f32, f64, DType::Int64, DType::Bool}) {
        CAPTURE(fmt::format("{} {}", dtype, shape));
        const Tensor x = round(4 * wave(shape)).to(dtype);
        const Tensor totals = by_lines(x, [](Reals v) {
          std::partial_sum(v.begin(), v.end(), v.begin());
          return v;
        });
        CHECK_CLOSE(cumsum(x, 1).to(f64), totals, 0);
        CHECK_CLOSE(sum(x, 1).to(f64), select(totals, 1, -1), 0);
        CHECK_CLOSE(amin(x, 1, {true}).to(f64),
                    by_lines(x, [](const Reals& v) { return Reals{std::ranges::min(v)}; }), 0);
        CHECK(equal(any(x, 1), sum(x != 0, 1) > 0));
        CHECK(equal(all(x, 1), sum(x == 0, 1) == 0));
        if (!is_floating(dtype)) continue;
        CHECK_CLOSE(norm(x, {1}), sqrt(sum(x * x, 1)));
        const Tensor factors = 1 + x / 64;
        CHECK_CLOSE(prod(factors, 1), select(cumprod(factors, 1), 1, -1));
        CHECK_CLOSE(log_softmax(x, 1), log_softmax(x.transpose(1, 2), 2).transpose(1, 2));
        CHECK_CLOSE(softmax(x, 1), exp(x) / sum(exp(x), 1, {true}));
      }
    }
    CHECK_CLOSE(sum(full({1 << 17, 3}, 0.1, f64), 0), full({3}, 13107.2, f64), 1e-15);
  });
}

TEST_CASE("extremes and sorts take the first of equals, and NaN as the largest") {
  on_every_simd_target([] {
    for (const Dims& shape : shapes) {
      const Tensor ties = round(4 * wave(shape));
      const Tensor holes = masked_fill(wave(shape, 1), ties == 3, test::nan);
      for (const Tensor& x :
           {ties.to(f32), ties.to(DType::Int64), ties > 0, holes, holes.to(f32)}) {
        CAPTURE(fmt::format("{} {}", x.dtype(), shape));
        const Tensor down =
            by_lines(x, [](const Reals& v) { return stable_order(v, true); }).to(DType::Int64);
        const Tensor first = slice(down, 1, 0, 1);
        CHECK(equal(argmax(x, 1, {true}), first));
        CHECK_CLOSE(max(x, 1, {true}).values, gather(x, 1, first), 0);
        CHECK(equal(sort(x, 1, {.descending = true}).indices, down));
        for (const int64_t k : {1, 5, 20}) {
          if (k <= shape[1]) CHECK(equal(topk(x, k, 1).indices, slice(down, 1, 0, k)));
        }
        if (x.dtype() == f32)
          CHECK_CLOSE(sort(x, 1).indices,
                      by_lines(x, [](const Reals& v) { return stable_order(v, false); }), 0);
      }
    }
  });
}

TEST_CASE("transposed, reversed and narrow arrays are copied and combined element for element") {
  on_every_simd_target([] {
    for (const Dims& shape : {Dims{2, 9, 8}, Dims{1, 66, 131}, Dims{2, 3, 600}}) {
      const int64_t rows = shape[1], columns = shape[2];
      Ints turned, reversed;
      for (int64_t i = 0; i < shape.product(); ++i) {
        turned.push_back(i - i % (rows * columns) + i % rows * columns + i / rows % columns);
        reversed.push_back(i - i % columns + columns - 1 - i % columns);
      }
      for (const DType dtype : {f32, f64, DType::Int64}) {
        const Tensor x = reshape(arange(shape.product(), dtype), shape);
        const Tensor t = x.transpose(1, 2);
        CHECK(ints(t.clone()) == turned);
        CHECK(ints(3 * t - t.clone() - t) == turned);
        CHECK(ints(flip(x, 2)) == reversed);
        CHECK(equal(flip(t, {0, 1}), flip(x, {0, 2}).transpose(1, 2)));
        CHECK(equal(select(stack({-x, x}, 3), 3, 1), x));
        const Tensor odd = reshape(remainder(arange(columns), 2) == 1, {columns, 1});
        CHECK(equal(where(odd, t, 0), t * odd));
      }
    }
  });
}

TEST_CASE("powers, remainders and quotients of Float32 are libm's, rounded") {
  const Tensor special = tensor({0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -0.1, 0.1, 7.0, inf, -inf,
                                 test::nan, 1e-40, 1e-20, 16777215.0, -3e7, 1e9, 3e38});
  const Tensor b = cat({special, 5 * wave({20}, 1, f32)});
  const Tensor a = unsqueeze(cat({b, 300 * wave({9}, 2, f32)}), 1);
  on_every_simd_target([&] {
    check_digits(pow(a, b), pow(a.to(f64), b), 0);
    check_digits(remainder(a, b), remainder(a.to(f64), b), 0);
    check_digits(floor_divide(a, b), floor_divide(a.to(f64), b), 0);
  });
}

TEST_CASE(
    "activations keep their digits in Float32, and their kernels' slopes are the recorded ones") {
  const Tensor x = cat({arange(-110, 110, 0.37), wave({101}, 0, f32), 1e-5 * wave({9}, 1, f32)});
  const Tensor wide = x.to(f64);
  on_every_simd_target([&] {
    check_digits(exp(x), exp(wide), 2);
    check_digits(expm1(x), expm1(wide), 3);
    check_digits(softplus(x), log1p(exp(wide)), 4);
    check_digits(logsigmoid(slice(x, 0, 0, 500)), -log1p(exp(-slice(wide, 0, 0, 500))), 4);
    const Tensor u = x.clone().requires_grad_();
    for (const Tensor& y : {silu(u), elu(u), gelu(u), gelu(u, {Approximation::Tanh}), softplus(u),
                            leaky_relu(u), logsigmoid(u), erf(u), rsqrt(abs(u)), pow(u, 3)}) {
      const Tensor recorded = grad(sum(y), u, {.create_graph = true})[0];
      CHECK_CLOSE(grad(sum(y), u)[0], recorded, 1e-5);
    }
  });
}

TEST_CASE("an early zero settles a product, with or without a gradient") {
  const Tensor x = cat({zeros({1}), full({8000}, 10.0)});
  CHECK_EQ(prod(x).item(), 0);
  CHECK_EQ(prod(x.requires_grad_()).item(), 0);
}

TEST_CASE("a product's gradient survives zeros, underflow and overflow") {
  const auto slopes = [](const Tensor& x) { return grad(prod(x.requires_grad_()), x)[0]; };
  CHECK_CLOSE(slopes(tensor({2.0, 0.0, 3.0})), tensor({0, 6, 0}));
  CHECK_CLOSE(slopes(tensor({1e-30, 1e-30})) * 1e30, ones({2}));
  CHECK_CLOSE(slopes(tensor({1e30, 1e30})) / 1e30, ones({2}));
}

TEST_CASE("gather and scatter check every index, and let it be written to afterwards") {
  const Tensor x = leaf({2, 3});
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, INT64_MIN}) {
    const Tensor index = tensor(Ints{0, 1, 2, bad}, {2, 2});
    CHECK_REFUSED("out of range for size 3", gather(x, 1, index));
    CHECK_REFUSED("out of range for size 3", scatter(x, 1, index, 0));
    CHECK_REFUSED("out of range for size 3", scatter_add(x, 1, index, x));
    CHECK_REFUSED("out of range for size 3", index_select(x, 1, flatten(index)));
  }
  const Tensor index = tensor({{2}, {0}});
  const Tensor picked = gather(x, 1, index);
  index.fill_(1);
  CHECK_CLOSE(grad(sum(picked), x)[0], tensor({{0, 0, 1}, {1, 0, 0}}));
}

TEST_CASE("draws in bulk are the generator's draws one at a time") {
  constexpr int64_t count = 777;
  on_every_simd_target([] {
    for (const DType dtype : {f32, f64}) {
      manual_seed(5);
      Generator alone(5);
      const auto draws = [&](const std::function<double()>& draw) {
        Reals values(count);
        std::generate(values.begin(), values.end(), draw);
        return tensor(values).to(dtype);
      };
      const auto unit = [&](int digits) {
        return std::ldexp(static_cast<double>(alone.next() >> (64 - digits)), -digits);
      };
      CHECK(equal(rand({count}, dtype), draws([&] { return unit(dtype == f32 ? 24 : 53); })));
      for (const double p : {0.0, 0.3, 1.0})
        CHECK(equal(dropout_mask({count}, p, dtype),
                    draws([&] { return unit(53) >= p ? 1 / (1 - p) : 0; })));
      CHECK_CLOSE(randn({count}, dtype), draws([&] {
                    const double radius = std::sqrt(-2 * std::log(1 - unit(53)));
                    return radius * std::cos(2 * std::numbers::pi * unit(53));
                  }));
      // A quarter of these are redrawn.
      constexpr uint64_t bound = uint64_t{3} << 61;
      Ints expected;
      while (std::ssize(expected) < count) {
        const uint64_t bits = alone.next();
        if (bits >= -bound % bound) expected.push_back(static_cast<int64_t>(bits % bound));
      }
      CHECK(ints(randint(bound, {count})) == expected);
      Ints order = ints(arange(count));
      for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[alone.next() % (i + 1)]);
      CHECK(ints(randperm(count)) == order);
      CHECK(current_generator().next() == alone.next());
    }
  });
}
