#include <cmath>

#include "kernels/product/panels.hpp"
#include "kernels/product/product.hpp"
#include "support.hpp"

namespace {

/// Ordinary values of many sizes, and every kind of special one.
Tensor probes(DType dtype) {
  const Tensor special = tensor(
      {0.0,    -0.0,  1.0,   -1.0,   inf,  -inf,  test::nan, 200.0, -200.0, 88.5,  89.0,  -87.0,
       -100.0, 709.5, 710.0, -740.0, 1e10, -1e10, 3e38,      -3e38, 1e300,  1e-40, 1e-310},
      f64);
  return cat({special, wave({101}), 30 * wave({101}, 1), 1e-4 * wave({20}, 2), 3e4 * wave({20}, 3)})
      .to(dtype);
}

void check_against_libm(const char* name, Tensor (*op)(const Tensor&), double (*exact)(double)) {
  for (const DType dtype : {f32, f64}) {
    const std::vector<double> x = probes(dtype).to_vector<double>();
    const std::vector<double> y = op(probes(dtype)).to_vector<double>();
    for (size_t i = 0; i < x.size(); ++i) {
      const double wanted = full({}, exact(x[i]), dtype).item();
      const double slack =
          dtype == f32 ? 6e-7 * std::abs(wanted) + 1e-37 : 2e-15 * std::abs(wanted) + 1e-307;
      const bool right =
          std::isnan(wanted)
              ? std::isnan(y[i])
              : (y[i] == wanted || (std::isfinite(wanted) && std::abs(y[i] - wanted) <= slack)) &&
                    std::signbit(y[i]) == std::signbit(wanted);
      if (!right)
        FAIL_CHECK(fmt::format("{} {}({}) is {}, not {}", dtype, name, x[i], y[i], wanted));
    }
  }
}

Tensor product_by_loops(const Tensor& a, const Tensor& b) {
  const std::vector<double> left = a.to_vector<double>();
  const std::vector<double> right = b.to_vector<double>();
  const int64_t rows = a.size(0);
  const int64_t depth = a.size(1);
  const int64_t columns = b.size(1);
  std::vector<double> sums(rows * columns);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t k = 0; k < depth; ++k)
        sums[i * columns + j] += left[i * depth + k] * right[k * columns + j];
    }
  }
  return tensor(sums, {rows, columns}).to(a.dtype());
}

}  // namespace

TEST_CASE("elementwise math agrees with libm, inside its domain and outside") {
  on_every_simd_target([] {
    check_against_libm("neg", neg, [](double x) { return -x; });
    check_against_libm("abs", spool::abs, std::fabs);
    check_against_libm("exp", spool::exp, std::exp);
    check_against_libm("log", spool::log, std::log);
    check_against_libm("sqrt", spool::sqrt, std::sqrt);
    check_against_libm("log1p", spool::log1p, std::log1p);
    check_against_libm("sin", spool::sin, std::sin);
    check_against_libm("cos", spool::cos, std::cos);
    check_against_libm("erf", spool::erf, std::erf);
    check_against_libm("tanh", spool::tanh, std::tanh);
    check_against_libm("sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
    check_against_libm("relu", relu, [](double x) { return x < 0 ? 0 : x; });
    CHECK_CLOSE(exp(tensor({200.0, -200.0, test::nan})), tensor({inf, 0.0, test::nan}), 0);
    CHECK_CLOSE(log(tensor({0.0, -1.0, inf})), tensor({-inf, test::nan, inf}), 0);
    CHECK_CLOSE(maximum(tensor({test::nan, 0.0}), tensor({0.0, test::nan})), full({2}, test::nan));
  });
}

TEST_CASE("sums and softmax agree with scalar loops at every length") {
  on_every_simd_target([] {
    for (const int64_t n : {1, 3, 15, 16, 17, 70, 1500}) {
      const Tensor x = wave({n}, n, f32);
      double total = 0;
      double exponentials = 0;
      for (const float value : x.values<float>()) {
        total += value;
        exponentials += std::exp(value);
      }
      CHECK_CLOSE(sum(x), tensor(total));
      CHECK_CLOSE(sum(expand(unsqueeze(x, 1), {n, 19}), 0), full({19}, total));
      CHECK_CLOSE(log_softmax(x - 1000 + 1000 - 200, 0), x - std::log(exponentials));
    }
    CHECK_CLOSE(sum(full({1 << 20}, 0.1)), tensor(104857.6), 1e-6);
  });
}

TEST_CASE("the packed product agrees with a triple loop at every tile size") {
  on_every_simd_target([] {
    for (const int64_t rows : {1, 2, 5, 6, 7, 11, 13}) {
      for (const int64_t columns : {1, 16, 17, 47, 64, 85}) {
        const bool transposed = (rows + columns) % 2 == 0;
        const Tensor a = wave({rows, 19}, 0, f32);
        const Tensor b = wave({19, columns}, 1, f32);
        const auto stored = [&](const Tensor& m) {
          return (transposed ? m.t() : m).values<float>();
        };
        const kernels::Panels<float> panels({stored(b).data(), transposed ? 19 : columns}, 19,
                                            columns, transposed);
        const Tensor result = ones({rows, columns});
        result.write([&](std::span<float> c) {
          panels.multiply({{stored(a).data(), transposed ? rows : 19},
                           rows,
                           {c.data(), columns},
                           true,
                           transposed});
        });
        CHECK_CLOSE(result, product_by_loops(a, b) + 1);
      }
    }
  });
}

TEST_CASE("threads do not change a result") {
  const auto compute = [] {
    manual_seed(0);
    const Tensor x = randn({300, 400}, f64);
    return flat({matmul(tanh(x), x.t()), matmul(x[0], x.t()), softmax(x + x, 1)});
  };
  Tensor alone;
  with_threads(1, [&] { alone = compute(); });
  with_threads(3, [&] { CHECK_CLOSE(compute(), alone, 1e-12); });
  CHECK_REFUSED("1 to 1024", set_num_threads(0));
}

TEST_CASE("products agree with a triple loop, whether panels or OpenBLAS take them") {
  for (const Ints& sizes :
       {Ints{200, 9, 17}, Ints{1, 5, 150}, Ints{2, 5, 150}, Ints{7, 1030, 3}, Ints{3, 300, 500}}) {
    const Tensor a = wave({sizes[0], sizes[1]}, 1);
    const Tensor b = wave({sizes[1], sizes[2]}, 2);
    const Tensor expected = product_by_loops(a, b);
    const auto by_columns = [](const Tensor& m) { return m.t().contiguous().t(); };
    on_every_simd_target([&] {
      for (const Tensor& left : {a, by_columns(a)}) {
        for (const Tensor& right : {b, by_columns(b)}) CHECK_CLOSE(matmul(left, right), expected);
      }
    });
  }
}

TEST_CASE("the product in blocks agrees with a triple loop across every kind of edge") {
  const auto check = []<class T>(T, DType dtype, int64_t rows, int64_t depth, int64_t columns) {
    const Tensor a = wave({rows, depth}, 1, dtype);
    const Tensor b = wave({depth, columns}, 2, dtype);
    const Tensor expected = product_by_loops(a, b);
    for (const int way : {0, 1, 2, 3}) {
      const Tensor left = (way & 1 ? a.t() : a).contiguous();
      const Tensor right = (way & 2 ? b.t() : b).contiguous();
      const bool accumulate = way == 1 || way == 2;
      const Tensor result = ones({rows, columns + 1}, dtype);  // the last column must stay
      result.write([&](std::span<T> c) {
        kernels::multiply_with_panels(dtype,
                                      {rows,
                                       columns,
                                       depth,
                                       {{left.values<T>().data()}, left.size(1), (way & 1) != 0},
                                       {{right.values<T>().data()}, right.size(1), (way & 2) != 0},
                                       {c.data()},
                                       columns + 1,
                                       accumulate});
      });
      CHECK_CLOSE(result, cat({accumulate ? expected + 1 : expected, ones({rows, 1}, dtype)}, 1));
    }
  };
  check(float{}, f32, 3, 0, 5);
  check(float{}, f32, 2, 1027, 261);
  check(double{}, f64, 1, 515, 131);
  on_every_simd_target([&] { check(float{}, f32, 295, 3, 67); });
}
