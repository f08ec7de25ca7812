#include "support.hpp"

TEST_CASE("the tape lists what a tensor depends on, in recorded order") {
  const Tensor x = leaf({3});
  const Tensor early = tanh(x);
  const Tensor unused = exp(x);
  const Tensor loss = sum(sigmoid(x) * early);
  std::vector<std::string_view> names;
  for (const TapeEntry& entry : loss.tape()) names.push_back(entry.name());
  CHECK(names == std::vector<std::string_view>{"tanh", "sigmoid", "mul", "sum"});
  CHECK(loss.tape()[0].saved_bytes() == 24);
  CHECK(x.tape().empty());
}

TEST_CASE("gradients add up over paths and over passes") {
  const Tensor x = tensor(3.0).requires_grad_();
  const Tensor y = x * x + x;
  y.backward({.retain_graph = true});
  const Tensor first = x.grad();
  y.backward();
  CHECK(first.item() == 7);
  CHECK(x.grad().item() == 14);
  CHECK_REFUSED("retain_graph", y.backward());
  CHECK(x.grad().item() == 14);
}

TEST_CASE("no two gradients share elements, and the caller's is left alone") {
  const Tensor a = leaf({2});
  const Tensor b = leaf({2});
  const Tensor seed = ones({2}, f64);
  (a + b + a).backward(seed);
  a.grad().fill_(0);
  CHECK(ints(b.grad()) == Ints{1, 1});
  CHECK(ints(seed) == Ints{1, 1});
}

TEST_CASE("grad mode nests") {
  const Tensor x = leaf({});
  const NoGrad off;
  CHECK(!(x * 2).requires_grad());
  {
    const EnableGrad on;
    CHECK((x * 2).requires_grad());
    CHECK_REFUSED("do not multiply", matmul(x, x));
    CHECK_REFUSED("do not broadcast", x * zeros({2}) + zeros({3}));
    CHECK(is_grad_enabled());
  }
  CHECK(!is_grad_enabled());
}

TEST_CASE("grad() reaches any tensor and changes none") {
  const Tensor x = tensor(2.0).requires_grad_();
  const Tensor h = x * x;
  const Tensor other = leaf({});
  const Tensors g = grad(h * h, {h, x, other}, {.allow_unused = true});
  CHECK(g[0].item() == 8);
  CHECK(g[1].item() == 32);
  CHECK(!g[2].defined());
  CHECK(!x.grad().defined());
  CHECK_REFUSED("do not depend on input 0", grad(x * 2, {other}));
}

TEST_CASE("a write to a tensor on the tape is refused, and one behind its back is noticed") {
  const Tensor x = leaf({2});
  const Tensor h = tanh(x);
  CHECK_REFUSED("tanh put on the tape; use masked_fill", h.fill_(0));
  CHECK_REFUSED("NoGrad", x.fill_(0));
  CHECK_REFUSED("would drop", zeros({2}).copy_(h));
  const Tensor loss = sum(h);
  h.detach()[0].fill_(0);
  CHECK_REFUSED("that tanh saved has been written to", loss.backward());
}

TEST_CASE("backward needs history, and a gradient for more than one element") {
  CHECK_REFUSED("no history", ones({}).backward());
  CHECK_REFUSED("expected one element", (leaf({2}) * 2).backward());
  CHECK_REFUSED("gradient like itself", (leaf({2}) * 2).backward(ones({3})));
}

TEST_CASE("gradcheck finds a wrong derivative and names the worst element") {
  const auto wrong = [](const Tensors& x) { return x[0] * x[0].detach(); };
  const Tensor x = tensor({1.0, 3.0}, f64).requires_grad_();
  CHECK(!gradcheck(wrong, {x}, {.raise_exception = false}));
  CHECK_REFUSED("element 1 of input 0: the tape gives 3", gradcheck(wrong, {x}));
  CHECK(gradcheck([](const Tensors& t) { return dropout(t[0] * t[0]); }, {x}));
  CHECK_REFUSED("Float64", gradcheck(wrong, {leaf({1}, 0, f32)}));
}
