// Precision::Medium, with the instruction where the CPU has it, and with its twin everywhere.
#include <cmath>

#include "kernels/product/bfloat16.hpp"
#include "support.hpp"

namespace {

struct MediumPrecision {
  MediumPrecision() {
    kernels::emulate_bfloat16 = true;
    set_float32_matmul_precision(Precision::Medium);
  }
  MediumPrecision(const MediumPrecision&) = delete;
  MediumPrecision& operator=(const MediumPrecision&) = delete;
  ~MediumPrecision() {
    kernels::emulate_bfloat16 = false;
    set_float32_matmul_precision(Precision::Highest);
  }
};

/// AVX-512 without the instruction never rounds.
void wherever_products_round(const std::function<void()>& f) {
  int64_t runs = 0;
  on_every_simd_target([&] {
    const MediumPrecision medium;
    if (!kernels::rounds_operands(64, 64)) return;
    f();
    ++runs;
  });
  CHECK_GT(runs, 0);
}

/// To 8 significant bits, with ties to even, in Float64.
Tensor as_bfloat16(const Tensor& x) {
  std::vector<double> values = x.to_vector<double>();
  for (double& value : values) {
    int exponent = 0;
    const double fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(256 * fraction) / 256, exponent);
  }
  return tensor(values, x.shape());
}

double relative_error(const Tensor& actual, const Tensor& exact) {
  return (norm(actual - exact) / norm(exact)).item();
}

}  // namespace

TEST_CASE("under Medium a product is that of its operands as bfloat16, in every layout") {
  for (const Ints& sizes :
       {Ints{1, 64, 130}, Ints{13, 67, 65}, Ints{200, 65, 64}, Ints{3, 1027, 70}}) {
    const Tensor a = wave({sizes[0], sizes[1]}, 1, f32);
    const Tensor b = wave({sizes[1], sizes[2]}, 2, f32);
    const Tensor expected = matmul(as_bfloat16(a), as_bfloat16(b)).to(f32);
    CHECK_NE(difference(matmul(a, b), expected), "");
    const auto by_columns = [](const Tensor& m) { return m.t().contiguous().t(); };
    wherever_products_round([&] {
      for (const Tensor& left : {a, by_columns(a)}) {  // a second use of b finds its panels
        for (const Tensor& right : {b, by_columns(b)}) CHECK_CLOSE(matmul(left, right), expected);
      }
    });
    CHECK_CLOSE(matmul(a, b), matmul(a.to(f64), b.to(f64)).to(f32));
  }
}

TEST_CASE("under Medium ties round to even, and NaN and infinities stay what they are") {
  const Tensor x =
      tensor({1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-8 - 0x1p-20, 3.4e38, -inf, test::nan}, f32);
  const Tensor expected = tensor({1.0, 1 + 0x1p-6, -1 - 0x1p-7, inf, -inf, test::nan}, f32);
  wherever_products_round([&] {
    for (const int64_t at : {0, 64}) {
      const Tensor y = matmul(pad(unsqueeze(x, 1), {at, 64 - at}), ones({65, 64}));
      CHECK_CLOSE(y, expand(unsqueeze(expected, 1), {6, 64}), 0);
    }
  });
}

TEST_CASE("small products and Float64 are exact under Medium, and all are under High") {
  const auto product = [](int64_t size, DType dtype) {
    return matmul(wave({5, size}, 1, dtype), wave({size, size}, 2, dtype));
  };
  const Tensors exact{product(63, f32), product(64, f64), product(64, f32)};
  const MediumPrecision medium;
  CHECK(get_float32_matmul_precision() == Precision::Medium);
  CHECK_CLOSE(product(63, f32), exact[0], 0);
  CHECK_CLOSE(product(64, f64), exact[1], 0);
  set_float32_matmul_precision(Precision::High);
  CHECK_CLOSE(product(64, f32), exact[2], 0);
}

TEST_CASE("under Medium each kind of layer rounds, and its values and gradients stay close") {
  manual_seed(0);
  const nn::PackedSequence x(randn({67, 64}).requires_grad_(), {3, 64});
  const nn::LSTM lstm(64, 64);
  const nn::Conv1d conv(64, 64, 2);
  const nn::Linear dense(64, 64);
  const auto cell = [&](const Tensor& token, const Tensor& h) { return tanh(dense(token + h)); };
  const std::vector<std::function<Tensor()>> layers{
      [&] { return lstm(x).output.data(); }, [&] { return conv(x).data(); },
      [&] { return nn::scan(cell, x, zeros({2, 64}), {.compile = true}).output.data(); },
      [&] {
        const Tensor heads = reshape(x.data(), {1, 1, 67, 64}) / 3;
        return nn::scaled_dot_product_attention(heads, heads, heads);
      }};
  for (const auto& layer : layers) {
    const Tensor exact = values_and_gradients({layer()}, {x.data()}).detach();
    wherever_products_round([&] {
      const double error = relative_error(values_and_gradients({layer()}, {x.data()}), exact);
      CHECK_GT(error, 1e-5);
      CHECK_LT(error, 0x1p-7);
    });
  }
}

TEST_CASE(
    "a product's bits do not depend on earlier uses of its weight, nor under Medium on its rows") {
  const auto check_repeats = [](const Tensor& x, const Tensor& weight) {
    const Tensor first = linear(x, weight);
    for (int use = 0; use < 2; ++use) CHECK(equal(linear(x, weight), first));
  };
  for (const int64_t depth : {1100, 4200}) {
    const Tensor x = wave({130, depth}, 1, f32);
    const Tensor few = slice(x, 0, 0, 3);
    const Tensor weight = wave({70, depth}, 2, f32);
    check_repeats(few, weight.clone());
    check_repeats(few.to(f64), weight.to(f64));
    const MediumPrecision medium;
    if (!kernels::rounds_operands(depth, 70)) continue;
    check_repeats(few, weight);
    CHECK(equal(slice(linear(x, weight), 0, 0, 3), linear(few, weight)));
  }
}

TEST_CASE("threads do not change what is rounded under Medium") {
  const Tensor a = wave({100, 256}, 1, f32);
  const Tensor b = wave({256, 110}, 2, f32);
  const Tensor expected = matmul(as_bfloat16(a), as_bfloat16(b)).to(f32);
  wherever_products_round(
      [&] { with_threads(3, [&] { CHECK_CLOSE(matmul(a, b.clone()), expected); }); });
}
