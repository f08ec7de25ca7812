#include "fused/linear_recurrence.hpp"

#include "support.hpp"

TEST_CASE("the linear recurrence equals its twin, on every target and on two threads") {
  const auto compare = [](const Ints& lengths, int64_t width, DType dtype) {
    const int64_t tokens = sum(tensor(lengths)).item<int64_t>();
    const Ints sizes = nn::PackedSequence(zeros({tokens}), lengths).batch_sizes();
    const Tensors x{leaf({tokens, width}, 0, dtype), leaf({tokens, width}, 1, dtype),
                    leaf({std::ssize(lengths), width}, 2, dtype)};
    return difference(
        values_and_gradients({linear_recurrence_rows(x[0], x[1], x[2], sizes)}, x),
        values_and_gradients({composed::linear_recurrence_rows(x[0], x[1], x[2], sizes)}, x),
        tolerance(dtype));
  };
  on_every_simd_target([&] {
    for (const DType dtype : {f32, f64})
      CHECK_EQ(counterexample([&](const Ints& n) { return compare(n, 7, dtype); }, 5), "");
  });
  with_threads(2, [&] { CHECK_EQ(compare({9, 0, 20, 7, 1}, 2001, f32), ""); });
}

TEST_CASE("linear_recurrence broadcasts its factors, and is differentiable twice") {
  const auto [h, last] = nn::linear_recurrence(
      tensor({0.5, 0.0, 2.0}), tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}}), tensor({8.0, 0.0}));
  CHECK_CLOSE(h, tensor({{5, 2}, {3, 4}, {11, 14}}));
  CHECK_CLOSE(last, tensor({11, 14}));

  const TensorFunction f = [](const Tensors& x) {
    const nn::PackedSequence b(x[1], {1, 0, 3});
    const auto result = nn::linear_recurrence(b.with_data(x[0]), b, x[2]);
    return Tensors{result.output.data(), result.state};
  };
  const Tensors x{leaf({4, 2, 1}), leaf({4, 2, 2}, 1), leaf({3, 2, 2}, 2)};
  CHECK(gradcheck(f, x));
  CHECK(gradgradcheck(f, x));
  CHECK_REFUSED("do not broadcast", f({x[1], x[0], x[2]}));
  CHECK_REFUSED("a state of shape [3, 2, 2]", f({x[0], x[1], x[1]}));
  CHECK_REFUSED("lengths", nn::linear_recurrence(ones({2}), ones({3})));
  CHECK_REFUSED("one dtype", nn::linear_recurrence(ones({2}), ones({2}, f64)));
  CHECK_REFUSED("a state of shape [1, 3]", nn::MinGRU(2, 3)(ones({4, 2}), ones({3})));
  CHECK_REFUSED("2 features", nn::MinGRU(2, 3)(ones({4, 3})));
}
