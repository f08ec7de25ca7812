// The lower precisions, with the instructions where the CPU has them, and with their twins
// everywhere.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <thread>

#include "kernels/product/bfloat16.hpp"
#include "kernels/product/matrix_unit.hpp"
#include "support.hpp"

namespace {

using kernels::Emulated;

struct Lowered {
  explicit Lowered(Emulated twin, Precision precision = Precision::Medium) {
    kernels::emulated = twin;
    set_float32_matmul_precision(precision);
  }
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;
  ~Lowered() {
    kernels::emulated = Emulated::Nothing;
    set_float32_matmul_precision(Precision::Highest);
  }
};

bool rounds() { return kernels::rounding_for(64, 64) != kernels::Rounding::None; }

/// On the matrix unit's twin, and on the unit itself if there is one.
void on_tiles(Precision precision, const std::function<void()>& f) {
  for (const Emulated twin : {Emulated::Tiles, Emulated::Nothing}) {
    const Lowered lowered(twin, precision);
    if (twin == Emulated::Tiles || kernels::may_use_matrix_unit()) f();
  }
}

/// AVX-512 without the instruction never rounds pairs.
void wherever_products_round(const std::function<void()>& f) {
  int64_t runs = 0;
  on_every_simd_target([&] {
    const Lowered medium(Emulated::Pairs);
    if (!rounds()) return;
    f();
    ++runs;
  });
  CHECK_GT(runs, 0);
  on_tiles(Precision::Medium, f);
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
  const Tensor expected = tensor({1.0, 1 + 0x1p-6, -1 - 0x1p-7, 0x1.FEp127, -inf, test::nan}, f32);
  wherever_products_round([&] {
    for (const int64_t at : {0, 64}) {
      const Tensor y = matmul(pad(unsqueeze(x, 1), {at, 64 - at}), ones({65, 64}));
      CHECK_CLOSE(y, expand(unsqueeze(expected, 1), {6, 64}), 0);
    }
  });
}

TEST_CASE(
    "small products and Float64 are exact under Medium, and without a matrix unit all are under "
    "High") {
  const auto product = [](int64_t size, DType dtype) {
    return matmul(wave({5, size}, 1, dtype), wave({size, size}, 2, dtype));
  };
  const Tensors exact{product(63, f32), product(64, f64), product(64, f32)};
  const Lowered medium(Emulated::Pairs);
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
    wherever_products_round([&] {
      check_repeats(few, weight);
      CHECK(equal(slice(linear(x, weight), 0, 0, 3), linear(few, weight)));
    });
  }
}

TEST_CASE("threads do not change what is rounded under Medium") {
  const Tensor a = wave({100, 256}, 1, f32);
  const Tensor b = wave({256, 110}, 2, f32);
  const Tensor expected = matmul(as_bfloat16(a), as_bfloat16(b)).to(f32);
  wherever_products_round(
      [&] { with_threads(3, [&] { CHECK_CLOSE(matmul(a, b.clone()), expected); }); });
}

TEST_CASE("under High the matrix unit comes within 1e-5, in every layout and with every tail") {
  manual_seed(0);
  for (const Ints& sizes :
       {Ints{1, 64, 130}, Ints{17, 67, 65}, Ints{150, 97, 64}, Ints{33, 4200, 70}}) {
    const Tensors in{randn({sizes[0], sizes[1]}).requires_grad_(),
                     randn({sizes[2], sizes[1]}).requires_grad_(),
                     randn({sizes[2]}).requires_grad_()};
    const Tensor exact = linear(in[0].to(f64), in[1].to(f64), in[2].to(f64));
    on_tiles(Precision::High, [&] {
      const Tensor y = linear(in[0], in[1], in[2]);
      CHECK_GT(relative_error(y, exact), 1e-6);
      CHECK_LT(relative_error(values_and_gradients({y}, in), values_and_gradients({exact}, in)),
               1e-5);
    });
  }
}

TEST_CASE(
    "on the matrix unit, infinities and NaN give what Float32 gives, and reach nothing else") {
  const Tensor a = wave({20, 70}, 1, f32), b = wave({70, 66}, 2, f32);
  a[{0, 3}] = inf;
  a[{1, 69}] = test::nan;
  a[{2, 5}] = 3.4e38;
  a[{19, 7}] = -inf;
  b[{7, Ints{1, 65}}] = 0;
  b[{9, 2}] = inf;
  b[5] *= 0.5;
  const Tensor expected = matmul(a, b);
  for (const Precision precision : {Precision::High, Precision::Medium}) {
    on_tiles(precision, [&] {
      const Tensor y = matmul(a, b);
      CHECK(equal(isfinite(y), isfinite(expected)));
      CHECK_CLOSE(y[~isfinite(y)], expected[~isfinite(y)], 0);
    });
  }
}

TEST_CASE("under Medium a frozen matrix gives a row the same result alone as in a batch") {
  const Tensor x = wave({20, 70}, 1, f32);
  for (const nn::Weights form : {nn::Weights::BFloat16, nn::Weights::Int8}) {
    const Tensor weight = wave({66, 70}, 2, f32);
    nn::freeze(weight, form);
    wherever_products_round([&] { CHECK_CLOSE(linear(x[0], weight), linear(x, weight)[0]); });
  }
}

TEST_CASE("the matrix unit gives the bits of its twin, on any thread and after a fork" *
          doctest::skip()) {
  if (!kernels::may_use_matrix_unit()) SKIP("this CPU has no matrix unit, or Linux refuses it");
  const Tensor a = randn({45, 200}), b = randn({200, 70});
  for (const Precision precision : {Precision::High, Precision::Medium}) {
    const auto product = [&] { return matmul(a, b.clone()); };
    const Tensor expected = (Lowered(Emulated::Tiles, precision), product());
    const Lowered real(Emulated::Nothing, precision);
    CHECK(equal(product(), expected));
    std::thread([&] { CHECK(equal(product(), expected)); }).join();
    const pid_t child = fork();
    if (child == 0) _exit(equal(product(), expected) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}
