// Hooks, users' primitives and checkpoints give the right gradient, or are refused.
#include <set>
#include <thread>

#include "support.hpp"

namespace {

using Hook = std::function<Tensor(const Tensor&)>;

/// The gradient of a weight that shares its incoming gradient with `branch(u)`, and that of `u`.
std::pair<double, double> beside(const Hook& branch) {
  const Tensor u = ones({2}).requires_grad_();
  const Tensor w = ones({2, 2}).requires_grad_();
  const Tensor a = branch(u);
  const Tensor y = a + linear(ones({2}), w);
  sum(y * y).backward();
  return {w.grad()[0][0].item(), u.grad()[0].item()};
}

Tensor passed_through(const Tensor& x, Derivative derivative) {
  Primitive op("through", {x});
  op.save(x);
  op.save(x * x);
  return op.record(x.clone(), std::move(derivative));
}

template <class... Arguments>
concept CanMax = requires(Tensor x, Arguments... more) { max(x, more...); };
template <class... Arguments>
concept CanVar = requires(Tensor x, Arguments... more) { var(x, more...); };
template <class... Arguments>
concept CanNorm = requires(Tensor x, Arguments... more) { norm(x, more...); };
template <class... Arguments>
concept CanSort = requires(Tensor x, Arguments... more) { sort(x, more...); };

static_assert(CanMax<int> && CanMax<size_t> && !CanMax<double> && !CanMax<bool>);
static_assert(CanVar<int> && !CanVar<bool> && !CanVar<float>);
static_assert(CanNorm<> && CanNorm<Dims> && !CanNorm<int> && !CanNorm<double>);
static_assert(CanSort<int> && !CanSort<bool>);
static_assert(std::is_convertible_v<const Values<float>&, std::span<const float>>);
static_assert(!std::is_constructible_v<std::span<const float>, Values<float>>);

}  // namespace

TEST_CASE("a hook's writes change only its own tensor's gradient") {
  const std::vector<Hook> hooks{[](Tensor g) { return g *= 0.1; },
                                [](const Tensor& g) { return g.mul_(0.1); },
                                [](Tensor g) {
                                  g *= 0.1;
                                  return Tensor{};
                                },
                                [](const Tensor& g) {
                                  for (Tensor& element : unbind(g)) element *= 0.1;
                                  return g;
                                }};
  for (const Hook& hook : hooks) {
    const auto [weight, input] = beside([&](const Tensor& u) {
      const Tensor a = u * 2;
      a.register_hook(hook);
      return a;
    });
    CHECK(weight == 8);
    CHECK(input == doctest::Approx(1.6));
  }
}

TEST_CASE("a hook's write is recorded under create_graph") {
  const Tensor x = tensor(2.0).requires_grad_();
  const Tensor h = x * 1;
  h.register_hook([](Tensor g) {
    g *= 0.25;
    return Tensor{};
  });
  const Tensor slope = grad(h * h, x, {.create_graph = true})[0];
  CHECK(slope.item() == 1);
  CHECK(grad(slope, x)[0].item() == 0.125);  // the hook acts in this pass too
}

TEST_CASE("a derivative may write to its gradient, and use its result again") {
  const std::vector<Derivative> reversals{
      [](const Backward& b) -> Gradients { return {b.grad().mul_(-1)}; },
      [](const Backward& b) -> Gradients {
        Tensor g = b.grad();
        return {g *= -1};
      }};
  for (const Derivative& reversal : reversals)
    CHECK(beside([&](const Tensor& u) { return passed_through(u, reversal); }) ==
          std::pair{6.0, -6.0});

  const Tensor scratch = zeros({});
  const Derivative reuses = [&](const Backward& b) -> Gradients {
    return {scratch.copy_(b.grad())};
  };
  const Tensors x{tensor(1.0).requires_grad_(), tensor(1.0).requires_grad_()};
  const Tensor loss = 2 * passed_through(x[0], reuses) + 3 * passed_through(x[1], reuses);
  CHECK_CLOSE(stack(grad(loss, x)), tensor({2, 3}));

  const Tensors twins = grad(x[0] + x[1], x);
  twins[0].mul_(5);
  CHECK(twins[1].item() == 1);
}

TEST_CASE("a write during backward to what a derivative needs is refused") {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor w = full({2, 2}, 3.0);
  const auto overwrite = [](const Tensor& victim) {
    return [victim](const Tensor& /*g*/) {
      victim.fill_(100);
      return Tensor{};
    };
  };
  const Tensor h = x * w;
  h.register_hook(overwrite(w));
  CHECK_REFUSED("written to since", sum(h).backward());

  // A weight's gradient is multiplied out later than its derivative runs.
  const Tensor weight = ones({2, 2}).requires_grad_();
  const Tensor earlier = linear(x, weight);
  const Tensor input = ones({2});
  earlier.register_hook(overwrite(input));
  CHECK_REFUSED("written to during", sum(earlier + linear(input, weight)).backward());

  const BackwardObserver meddler([](const BackwardStep& step) { step.incoming[0].mul_(2); });
  CHECK_REFUSED("register_hook", sum(x * 2).backward());
}

TEST_CASE("gradcheck finds a derivative that leaves out the incoming gradient") {
  const auto cube = [](const Tensors& t) {
    Primitive op("cube", {t[0]});
    op.save(t[0]);
    return op.record(pow(t[0], 3),
                     [](const Backward& b) -> Gradients { return {3 * pow(b.saved(0), 2)}; });
  };
  for (const Tensor& x : {leaf({}), leaf({3})}) {
    CHECK_FALSE(gradcheck(cube, x, {.raise_exception = false}));
    CHECK_REFUSED("b.grad()", gradcheck(cube, x));
  }
}

TEST_CASE("a Primitive that would lose a gradient is refused") {
  const Tensor w = tensor(2.0).requires_grad_();
  const auto apply = [](const Tensor& x, const Hook& forward) {
    Primitive op("scale", {x});
    return op.record(forward(x), [](const Backward& b) -> Gradients { return {b.grad() * 2}; });
  };
  const std::vector<Hook> strays{[&](const Tensor& x) { return x * w; },
                                 [&](const Tensor& x) { return x * w.item(); },
                                 [&](const Tensor& x) { return x * w.values<float>()[0]; },
                                 [&](const Tensor& x) { return x * w.to_vector<double>()[0]; },
                                 [&](const Tensor& x) { return x.clone().mul_(w); },
                                 [&](const Tensor& /*x*/) { return w; }};
  for (const Tensor& x : {tensor(1.0), tensor(1.0).requires_grad_()}) {
    for (const Hook& stray : strays)
      CHECK_REFUSED("not among the Primitive's inputs", apply(x, stray));
    CHECK(apply(x, [&](const Tensor& t) { return t * w.detach(); }).item() == 2);
    const NoGrad guard;
    CHECK(apply(x, strays[0]).item() == 2);
  }

  const auto unrecorded = [](const Tensor& x) {
    const Primitive op("square", {x});
    return x * x;
  };
  CHECK_REFUSED("never recorded", unrecorded(w));
  CHECK(unrecorded(w.detach()).item() == 4);
  CHECK(is_grad_enabled());
}

TEST_CASE("a derivative that the tape cannot follow refuses create_graph") {
  const Tensor x = tensor(2.0).requires_grad_();
  const auto slope = [&](const Derivative& derivative, bool create_graph) {
    return grad(passed_through(x, derivative), x, {.create_graph = create_graph})[0];
  };
  const Derivative intermediate = [](const Backward& b) -> Gradients {
    return {b.grad() * b.saved(1)};
  };
  const Derivative raw = [](const Backward& b) -> Gradients {
    return {b.grad() * b.saved(0).item()};
  };
  CHECK(slope(intermediate, false).item() == 4);
  CHECK(slope(raw, false).item() == 2);
  CHECK_REFUSED("neither an input nor an output", slope(intermediate, true));
  CHECK_REFUSED("reads a tensor's elements", slope(raw, true));

  Primitive op("square", {x});
  const Tensor y = op.record(
      x * x, [twice = 2 * x](const Backward& b) -> Gradients { return {b.grad() * twice}; });
  CHECK_REFUSED("made on the way", grad(y, x, {.create_graph = true}));
  CHECK(grad(y, x)[0].item() == 4);
}

TEST_CASE("checkpoint notices results that have only moved") {
  const Tensor x = leaf({1000}, 0, f32);
  const Tensor hidden = arange(1000) == 7;
  int64_t shift = 0;
  const std::vector<Hook> functions{
      [&](const Tensor& t) { return roll(t * t, shift); },
      [&](const Tensor& t) { return roll(masked_fill(t, hidden, -inf), shift); },
      [&](const Tensor& t) {
        return index_copy(t, 0, tensor({3, 900}),
                          roll(index_select(t, 0, tensor({3, 900})), shift));
      }};
  for (const Hook& f : functions) {
    const Tensor y = checkpoint(f, x);
    CHECK_NOTHROW(y.backward(ones_like(y), {.retain_graph = true}));
    ++shift;
    CHECK_REFUSED("other results", y.backward(ones_like(y)));
  }
}

TEST_CASE("threads that run checkpoint draw masks of their own, and backward draws the same") {
  std::array<std::vector<std::vector<float>>, 2> masks;
  std::atomic<int> wrong = 0;
  const auto work = [&](size_t thread) {
    const Tensor x = ones({64}).requires_grad_();
    for (int i = 0; i < 1000; ++i) {
      const Tensor y = checkpoint([](const Tensor& t) { return dropout(t); }, x);
      masks.at(thread).push_back(y.to_vector<float>());
      if (!equal(grad(sum(y), x)[0], y)) ++wrong;
    }
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  std::set distinct(masks[0].begin(), masks[0].end());
  distinct.insert(masks[1].begin(), masks[1].end());
  CHECK(distinct.size() == 2000);
  CHECK(wrong == 0);
}

TEST_CASE("a worker thread treats subnormal numbers as its caller does") {
  with_threads(3, [] {
    const Tensor w = eye(512).requires_grad_();
    const Tensor tiny = full({512, 512}, 1e-30);
    const auto slope = [&] {
      const Tensors ys =
          batched(std::vector{1, 2}, [&](int) { return linear(ones({256, 512}) * w[0], w); });
      return grad(cat(ys), w, {.grad_outputs = tiny * 1e-10})[0];
    };
    const Tensor first = slope();
    for (int i = 0; i < 5; ++i) {
      CHECK(equal(slope(), first));
      CHECK(all(tiny * 1e-10 > 0).item<bool>());
    }
  });
}
