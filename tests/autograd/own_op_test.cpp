// Ops that users define as structs.
#include "support.hpp"

namespace {

/// `scale × x × weight`, with a weight for each column.
struct Weighted {
  static constexpr auto name = "weighted";
  double scale;
  bool operator==(const Weighted&) const = default;

  autograd::Layout shape(autograd::Inputs x) const {
    require(x[0].size(-1) == x[1].size(0), "weighted: expected a weight for each column");
    return {x[0].shape(), x[0].dtype()};
  }
  Tensor compute(autograd::Forward& f) const {
    f.save(f[0]);
    f.save(f[1]);
    return scale * f[0] * f[1];
  }
  Gradients derivative(const Backward& b) const {
    b.grad().requires_grad() ? void() : void(b.grad().mul_(1));  // its own to write to
    return {scale * b.grad() * b.saved(1), scale * b.grad() * b.saved(0)};
  }
  std::optional<autograd::Joining> batching(autograd::Inputs x) const {
    return autograd::Joining{.leading = x[0].shape().size() - 1, .shared = {1}};
  }
  void settings(autograd::Settings& list) const { list.add("scale", scale); }
};

struct SineAndCosine {
  static constexpr auto name = "sincos";

  std::vector<autograd::Layout> shape(autograd::Inputs x) const {
    return {2, {x[0].shape(), x[0].dtype()}};
  }
  Tensors compute(autograd::Forward& f) const {
    Tensors y{sin(f[0]), cos(f[0])};
    for (const Tensor& result : y) f.save(result);
    return y;
  }
  Gradients derivative(const Backward& b) const {
    return {b.grad(0) * b.saved(1) - b.grad(1) * b.saved(0)};
  }
  std::optional<autograd::Joining> batching(autograd::Inputs x) const {
    return autograd::Joining{.leading = x[0].shape().size()};
  }
};

/// Promises its input's shape, and computes whatever it is told to.
struct Careless {
  static constexpr auto name = "careless";
  std::function<Tensor(const Tensor&)> body;

  autograd::Layout shape(autograd::Inputs x) const { return {x[0].shape(), x[0].dtype()}; }
  Tensor compute(autograd::Forward& f) const { return body(f[0]); }
};

}  // namespace

TEST_CASE("a user's op is recorded, printed and differentiated twice") {
  const Tensor x = leaf({2, 3}).named("x"), w = leaf({3}, 1).named("w");
  const auto f = [](const Tensors& t) {
    return autograd::apply_all(SineAndCosine{}, {autograd::apply(Weighted{0.5}, t)});
  };
  CHECK(to_string(f({x, w})[0].tape()).starts_with("%0 = weighted(x[2, 3], w[3], scale=0.5)"));
  gradcheck(f, {x, w});
  gradgradcheck(f, {x, w});
}

TEST_CASE("a user's op joins with calls that have equal settings") {
  const Tensor w = leaf({3}, 1);
  const Tensors samples{leaf({2, 3}, 2), leaf({3}, 3), leaf({4, 3}, 4), leaf({1, 3}, 5)};
  const auto f = [&](const Tensor& x) {
    const Tensor y = autograd::apply(Weighted{x.size(0) == 1 ? 2.0 : 0.5}, {x, w});
    return autograd::apply_all(SineAndCosine{}, {y})[x.dim() - 1];
  };
  Tensors plain, inputs = samples;
  for (const Tensor& x : samples) plain.push_back(f(x));
  inputs.push_back(w);
  const Tensors together = batched(samples, f);
  CHECK_NE(to_string(together[0].tape()).find("scale=0.5, calls=3"), std::string::npos);
  CHECK_NE(to_string(together[0].tape()).find("calls=4"), std::string::npos);
  CHECK_CLOSE(values_and_gradients(together, inputs), values_and_gradients(plain, inputs));
}

TEST_CASE("a user's composed op may read a weight that is not among its inputs") {
  struct Layer {
    const char* name;
    const Tensor* weight;
    bool operator==(const Layer&) const = default;
    Tensor compose(autograd::Inputs x) const { return tanh(linear(x[0], *weight)); }
    std::optional<autograd::Joining> batching(autograd::Inputs /*x*/) const {
      return autograd::Joining{.leading = 1};
    }
  };
  const Tensor w = leaf({3, 3}), frozen = wave({3, 3});
  const auto f = [&](const Tensor& x) {
    return autograd::apply(Layer{"layer", &w}, {linear(x, frozen)});
  };
  for (const Tensors& x :
       {Tensors{leaf({2, 3}), leaf({1, 3})}, Tensors{wave({2, 3}), wave({1, 3})}}) {
    CHECK_CLOSE(values_and_gradients(batched(x, f), {w}),
                values_and_gradients({f(x[0]), f(x[1])}, {w}));
  }
}

TEST_CASE("a user's op that breaks its own rules is refused, now or when it is run") {
  const Tensor x = leaf({2, 3}), other = leaf({3});
  for (const bool lazily : {false, true}) {
    const auto run = [&](const autograd::Op& op, const Tensors& inputs) {
      const auto f = [&](int /*sample*/) { return autograd::apply(op, inputs); };
      return lazily ? batched(std::vector{0}, f)[0] : f(0);
    };
    CHECK_REFUSED("a weight for each column", run(Weighted{1}, {x, leaf({2})}));
    CHECK_REFUSED("reads input 1, but was given 1", run(Weighted{1}, {x}));
    CHECK_REFUSED("use apply_all", run(SineAndCosine{}, {x}));
    CHECK_REFUSED("compute gave Float64 [3], but shape gave Float64 [2, 3]",
                  run(Careless{[](const Tensor& t) { return sum(t, 0); }}, {x}));
    CHECK_REFUSED("not among", run(Careless{[&](const Tensor& t) { return t * other; }}, {x}));
    CHECK_REFUSED("careless: the op has no derivative rule",
                  sum(run(Careless{[](const Tensor& t) { return t; }}, {x})).backward());
  }
}
