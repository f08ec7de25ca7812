// What makes plain loops fast: weights that stay packed, and gradients that are multiplied late.
#include "support.hpp"

namespace {

Tensor by_elements(const Tensor& x, const Tensor& weight) {
  return sum(unsqueeze(x, -2) * weight, -1);
}

}  // namespace

TEST_CASE("a packed weight is never stale, whatever wrote to it") {
  const Tensor w = leaf({5, 3});
  const auto check_after = [&](const std::function<void()>& write) {
    {
      const NoGrad guard;
      write();
    }
    const Tensor x = leaf({2, 3}, 1, w.dtype());
    const Tensor expected = values_and_gradients({by_elements(x, w)}, {x});
    for (int use = 0; use < 3; ++use)
      CHECK_CLOSE(values_and_gradients({linear(x, w)}, {x}), expected);
    const auto f = [&](const Tensor& rows) { return linear(rows, w); };
    CHECK_CLOSE(values_and_gradients(batched(Tensors{x}, f), {x}), expected);
  };
  check_after([] {});
  check_after([&] { w.copy_(wave({5, 3}, 2)); });
  check_after([&] { w.detach()[2].fill_(7); });
  check_after([&] { w.t().mul_(2); });
  check_after([&] {
    Tensor same = w;
    same -= wave({3});
  });
  check_after([&] { nn::init::uniform_(w); });
  check_after([&] {
    w.set_grad(wave({5, 3}, 3));
    optim::Adam({w}, {.lr = 0.5}).step();
  });
  check_after([&] { w.to_(f32); });
}

TEST_CASE("a gradient that served as a weight is not stale once it is added to") {
  const Tensor w = leaf({3, 3});
  const Tensor x = wave({3}, 1);
  for (int pass = 0; pass < 3; ++pass) {
    sum(linear(x, w) * w[pass]).backward();
    for (int use = 0; use < 3; ++use) CHECK_CLOSE(linear(x, w.grad()), by_elements(x, w.grad()));
  }
}

TEST_CASE("a weight's many small gradients add up, for its hook too") {
  for (const int steps : {1, 7, 300}) {
    const Tensor w = leaf({6, 6});
    const auto gradient = [&](const std::function<Tensor(const Tensor&, const Tensor&)>& times) {
      const Tensor scaled = 0.3 * w;
      Tensor hooked;
      scaled.register_hook([&](const Tensor& g) { return hooked = g; });
      Tensor h = wave({6});
      for (int step = 0; step < steps; ++step) h = tanh(times(h, scaled) + scaled[step % 6]);
      const Tensor total = grad(sum(h), w)[0];
      return cat({total, hooked});
    };
    const Tensor expected = gradient(by_elements);
    CHECK_CLOSE(gradient([](const Tensor& h, const Tensor& m) { return linear(h, m); }), expected);
    CHECK_CLOSE(gradient([](const Tensor& h, const Tensor& m) { return matmul(h, m.t()); }),
                expected);
    CHECK_CLOSE(gradient([](const Tensor& h, const Tensor& m) { return matmul(m, h); }), expected);
  }
}
