// Derivatives of derivatives, users' primitives, hooks and checkpoints.
#include "support.hpp"

namespace {

Tensor derivative(const Tensor& y, const Tensor& x) {
  return grad(sum(y), x, {.create_graph = true})[0];
}

Tensor own_softplus(const Tensor& x) {
  Primitive op("own_softplus", {x});
  op.save(x);
  return op.record(log1p(exp(x)),
                   [](const Backward& b) -> Gradients { return {b.grad() * sigmoid(b.saved(0))}; });
}

/// Two inputs and two outputs, and a derivative that reads the outputs.
Tensors from_polar(const Tensor& radius, const Tensor& angle) {
  Primitive op("from_polar", {radius, angle});
  const Tensor x = radius * cos(angle);
  const Tensor y = radius * sin(angle);
  for (const Tensor& kept : {x, y, angle}) op.save(kept);
  return op.record_all({x, y}, [](const Backward& b) -> Gradients {
    return {b.grad(0) * cos(b.saved(2)) + b.grad(1) * sin(b.saved(2)),
            b.grad(1) * b.saved(0) - b.grad(0) * b.saved(1)};
  });
}

Tensor with_derivative(const Tensor& x, const Derivative& derivative) {
  Primitive op("custom", {x});
  op.differentiable_once();
  return op.record(x, derivative);
}

}  // namespace

TEST_CASE("derivatives go to any order") {
  const Tensor x = tensor(1.0, f64).requires_grad_();
  CHECK_CLOSE(derivative(derivative(tanh(x), x), x), tensor(-0.639700), 1e-6);
  CHECK_CLOSE(derivative(derivative(own_softplus(x - 1), x), x), tensor(0.25));
  Tensor y = sin(2 * x);
  for (int order = 0; order < 4; ++order) y = derivative(y, x);
  CHECK_CLOSE(y, 16 * sin(2 * x));
}

TEST_CASE("derivatives of any order pass through a fused LSTM") {
  nn::LSTM lstm(1, 1);
  lstm.to(f64);
  for (const Tensor& weight : lstm.parameters()) nn::init::zeros_(weight);
  lstm.weights[0][0].weight_ih.detach()[2].fill_(1);
  const Tensor x = ones({1, 1}, f64).requires_grad_();
  const Tensor first = derivative(lstm(x).output, x);
  CHECK_CLOSE(first, tensor({{0.0911282}}), 1e-6);
  CHECK_CLOSE(derivative(first, x), tensor({{-0.152713}}), 1e-6);
  const Tensor by_hand = 0.5 * tanh(0.5 * tanh(x));
  CHECK_CLOSE(derivative(derivative(first, x), x),
              derivative(derivative(derivative(by_hand, x), x), x));
}

TEST_CASE("a fused layer given one tensor twice counts it right under create_graph") {
  nn::LSTM lstm(2, 2);
  fill(lstm);
  const Tensor h = leaf({1, 2});
  const Tensor y = lstm(tanh(h), {h, h}).output;
  const Tensor through_twin = derivative(y, h);
  CHECK_CLOSE(through_twin, grad(sum(y), h)[0]);
}

TEST_CASE("a user's primitive can have several inputs and outputs") {
  const TensorFunction f = [](const Tensors& t) { return from_polar(t[0], t[1]); };
  CHECK(gradcheck(f, {leaf({2, 1}), leaf({3}, 1)}));
  CHECK(gradgradcheck(f, {leaf({2, 1}), leaf({3}, 1)}));
  CHECK(from_polar(leaf({}), leaf({}))[1].tape().size() == 1);
}

TEST_CASE("a user's faulty primitive gets a clear error") {
  const Tensor x = leaf({2});
  const auto run = [&](const Derivative& d) { sum(with_derivative(x, d)).backward(); };
  CHECK_REFUSED("gave 0 gradients for 1 inputs", run([](const Backward&) { return Gradients{}; }));
  CHECK_REFUSED("gradient of shape [3]",
                run([](const Backward&) { return Gradients{ones({3}, f64)}; }));
  CHECK_REFUSED("gave a Float32 gradient",
                run([](const Backward&) { return Gradients{ones({2})}; }));
  CHECK_REFUSED("does not lie in input 0",
                run([](const Backward& b) { return Gradients{Gradient::region(b.grad(), 0, 1)}; }));
  CHECK_REFUSED("0 were saved", run([](const Backward& b) { return Gradients{b.saved(0)}; }));
  CHECK_REFUSED(
      "custom is differentiable only once",
      derivative(with_derivative(x, [](const Backward& b) { return Gradients{b.grad()}; }), x));
  CHECK(x.is_leaf());
  Primitive twice("twice", {x});
  twice.record(x, [](const Backward& b) { return Gradients{b.grad()}; });
  CHECK_REFUSED("record_all", twice.record(x, {}));
}

TEST_CASE("hooks see and replace a finished gradient, and retain_grad keeps it") {
  const Tensor x = tensor(3.0).requires_grad_();
  const Tensor h = x * 1;
  h.retain_grad();
  std::vector<double> seen;
  const HookHandle hook = h.register_hook([&](const Tensor& g) {
    seen.push_back(g.item());
    return g * 10;
  });
  (h * h).backward({.retain_graph = true});
  hook.remove();
  (h * h).backward();
  CHECK(seen == std::vector{6.0});
  CHECK(h.grad().item() == 66);
  CHECK(x.grad().item() == 66);
}

TEST_CASE("vjp, jacobian and hessian match their formulas") {
  const Tensor a = wave({2, 3});
  const Tensor x = wave({3}, 1);
  const auto product = [&](const Tensor& v) { return matmul(a, v); };
  CHECK_CLOSE(jacobian(product, x), a);
  const auto [y, pulled] = vjp(product, x, wave({2}));
  CHECK_CLOSE(y, product(x));
  CHECK_CLOSE(pulled, matmul(wave({2}), a));
  CHECK_CLOSE(hessian([&](const Tensor& v) { return sum(pow(product(v), 2)); }, x),
              2 * matmul(a.t(), a));
  CHECK_CLOSE(hessian([](const Tensor& v) { return sum(v); }, x), zeros({3, 3}));
  const auto blocks = hessian([](const Tensors& v) { return sum(v[0] * v[1]); }, {x, x});
  CHECK_CLOSE(blocks[0][1], eye(3));
  CHECK_CLOSE(blocks[1][1], zeros({3, 3}));
  CHECK(gradcheck(
      [](const Tensors& v) {
        return jacobian([](const Tensor& t) { return softmax(t, 0); }, v[0],
                        {.create_graph = true});
      },
      {leaf({3})}));
}

TEST_CASE("jvp matches the Jacobian and finite differences, through a fused LSTM too") {
  nn::LSTM lstm(2, 3);
  const Tensors parameters = fill(lstm);
  const Tensor x = wave({4, 2});
  const Tensor v = wave({4, 2}, 1);
  const UnaryFunction recurrent = [&](const Tensor& t) {
    return lstm(nn::pack_padded_sequence(nn::pad_sequence(split(t, Ints{1, 3})))).last_hidden();
  };
  const UnaryFunction simple = [](const Tensor& t) { return softmax(t * t[0], 0); };
  for (const UnaryFunction& f : {simple, recurrent}) {
    const auto [y, pushed] = jvp(f, x, v);
    CHECK_CLOSE(y, f(x));
    CHECK_CLOSE(pushed, sum(jacobian(f, x) * v, {2, 3}));
    CHECK_CLOSE(pushed, (f(x + 1e-5 * v) - f(x - 1e-5 * v)) / 2e-5, 1e-8);
    CHECK_FALSE((y.requires_grad() || pushed.requires_grad()));
  }
  CHECK_FALSE(parameters[0].grad().defined());
  CHECK(gradcheck(
      [&](const Tensors& t) { return jvp(simple, t[0], t[1], {.create_graph = true}).jvp; },
      {leaf({2, 2}), leaf({2, 2}, 1)}));
}

TEST_CASE("jvp takes several tensors, gives zeros for constants, and checks its vectors") {
  const Tensor x = wave({3});
  const Tensor v = wave({3}, 1);
  const TensorFunction f = [](const Tensors& t) {
    return Tensors{t[0] * t[1], ones({2}, f64), argmax(t[0])};
  };
  const Tensors pushed = jvp(f, {x, 2 * x, x}, {v, x, v}).jvp;
  CHECK_CLOSE(pushed[0], v * 2 * x + x * x);
  CHECK_CLOSE(pushed[1], zeros({2}, f64));
  CHECK_EQ(pushed[2].item(), 0);
  const UnaryFunction square = [](const Tensor& t) { return t * t; };
  CHECK_EQ(jvp(square, tensor(3.0)).jvp.item(), 6);
  CHECK_REFUSED("needs a vector of that shape", jvp(square, x));
  CHECK_REFUSED("needs a vector like itself", jvp(square, x, wave({2})));
  CHECK_REFUSED("only floats", jvp(square, tensor(3)));
  CHECK_REFUSED("1 vectors for 2 inputs", jvp(f, {x, x}, {v}));
}

TEST_CASE("a checkpoint gives the same gradients and draws, and keeps only its inputs") {
  nn::Linear layer(8, 8);
  Tensors inputs = fill(layer);
  const Tensor x = inputs.emplace_back(leaf({50, 8}));
  const Tensor outside = tanh(layer.bias);
  const auto block = [&](const Tensor& t) {
    return dropout(tanh(layer(dropout(tanh(layer(t)))))) * outside;
  };
  const auto run = [&](const auto& f) {
    manual_seed(5);
    const Tensor y = dropout(f(x));
    return cat(
        {values_and_gradients({y}, inputs), values_and_gradients({derivative(y * y, x)}, inputs)});
  };
  CHECK_CLOSE(run([&](const Tensor& t) { return checkpoint(block, t); }), run(block));

  const int64_t before = memory_in_use();
  const Tensor y = checkpoint(block, x.detach());
  CHECK(memory_in_use() - before == 50 * 8 * 8);
  CHECK(y.tape().size() == 2);
  nn::init::zeros_(layer.weight);
  CHECK_REFUSED("has been written to", sum(y).backward());

  const TensorFunction nested = [](const Tensors& t) {
    return checkpoint(
        [](const Tensors& u) {
          return Tensors{checkpoint([](const Tensor& v) { return sin(v); }, u[0] * u[1]), u[0]};
        },
        t);
  };
  CHECK(gradgradcheck(nested, {leaf({2}), leaf({2}, 1)}));
}

TEST_CASE("a checkpoint refuses to run again on a constant that has changed") {
  using Block = Tensor (*)(const Tensor&, const Tensor&);
  for (const Block block : std::initializer_list<Block>{
           [](const Tensor& v, const Tensor& c) { return 0 * v * c; },
           [](const Tensor& v, const Tensor& c) { return v * c.item(); },
           [](const Tensor& v, const Tensor& c) { return tanh(v + 2 * c); },
           [](const Tensor& v, const Tensor& c) { return where(c > 4, v, 0); }}) {
    const Tensor c = tensor(3.0, f64);
    const Tensor y = checkpoint([&](const Tensor& v) { return block(v, c); }, leaf({}));
    c.fill_(5);
    CHECK_REFUSED("has been written to", y.backward());
  }
  nn::Dropout drop;
  const Tensor y = checkpoint([&](const Tensor& v) { return drop(v); }, leaf({20}));
  drop.eval();
  CHECK_REFUSED("another mode", sum(y).backward());
}

TEST_CASE("what a checkpoint's function writes is written once, and read as it was") {
  const nn::BatchNorm1d normalize(1);
  const Tensor x = tensor({{2.0}, {4.0}}).requires_grad_();
  const Tensor y = checkpoint([&](const Tensor& v) { return normalize(v); }, x);
  const Tensor loss = sum(y * normalize.running_var);
  loss.backward({.retain_graph = true});
  loss.backward();
  CHECK_CLOSE(normalize.running_mean, tensor({0.3}));
  CHECK(normalize.num_batches_tracked.item() == 1);

  const Tensor calls = zeros({});
  const auto counting = [&](const Tensor& v) { return v * calls.add_(1).clone(); };
  CHECK_CLOSE(grad(sum(checkpoint(counting, checkpoint(counting, x))), x)[0], full({2, 1}, 2));
  CHECK(calls.item() == 2);
}

TEST_CASE("through refuses an op that did not save its inputs first") {
  const Tensor x = leaf({2});
  Primitive op("square", {x});
  const Tensor y = x * x;
  op.save(y);
  op.save(x);
  const Tensor square = op.record(y, [](const Backward& b) {
    return b.through([](const Tensors& t) { return Tensors{t[0] * t[0]}; });
  });
  CHECK(square.tape()[0].input_shapes() == std::vector{Dims{2}});
  CHECK_REFUSED("saved tensor 0 is not input 0", sum(square).backward());
}

TEST_CASE("checkpoint and grad keep thousands of captures, outputs and writes apart") {
  constexpr int64_t count = 3000;
  Tensors weights;
  Tensors scales;
  for (int64_t i = 0; i < count; ++i) {
    weights.push_back(full({1}, i, f64).requires_grad_());
    scales.push_back(ones({1}, f64));
  }
  const Tensors outputs = checkpoint([&] {
    Tensors squares;
    for (int64_t i = 0; i < count; ++i) {
      zeros({9}).fill_(1);
      scales[i].copy_(scales[i] + 1);
      squares.push_back(weights[i] * weights[i] * scales[i].clone());
    }
    return squares;
  });
  Tensors twice = weights;
  twice.insert(twice.end(), weights.begin(), weights.end());
  const Tensor expected = 4 * arange(count, f64);
  CHECK_CLOSE(cat(grad(sum(cat(outputs)), twice)), cat({expected, expected}));
  CHECK_CLOSE(cat(scales), full({count}, 2, f64));
}
