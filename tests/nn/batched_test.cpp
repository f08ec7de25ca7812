#include <sys/resource.h>

#include <future>
#include <ranges>

#include "kernels/product/bfloat16.hpp"
#include "nn/random_program.hpp"

namespace {

template <class Samples, class F>
Tensors run_each(bool together, const Samples& samples, const F& f) {
  if (together) return batched(samples, f);
  Tensors results;
  for (const auto& sample : samples) results.push_back(f(sample));
  return results;
}

/// Halves the rows until one is left, so each length gives a tree of another shape.
Tensor fold(const RandomProgram& join, const Tensor& rows) {
  const int64_t count = rows.size(0);
  if (count <= 1) return count == 1 ? rows[0] : join.parameters[2];
  const Tensor left = fold(join, slice(rows, 0, 0, count / 2));
  return join(left, fold(join, slice(rows, 0, count / 2)));
}

}  // namespace

TEST_CASE("batched equals a plain loop over a random program") {
  unsigned seed = 1000;
  const auto property = [&](const Ints& lengths) {
    const DType dtype = ++seed % 4 == 0 ? f32 : f64;
    const RandomProgram join(seed, dtype, RandomProgram::Reads::Sometimes);
    Tensors samples;
    for (const int64_t length : lengths)
      samples.push_back(leaf({length, join.width}, std::ssize(samples), dtype));
    Tensors inputs = join.parameters;
    inputs.insert(inputs.end(), samples.begin(), samples.end());
    const auto results = [&](bool together) {
      const auto run = [&] {
        return run_each(together, samples, [&](const Tensor& x) { return fold(join, x); });
      };
      const Tensor recorded = everything_from(run, inputs);
      const NoGrad guard;
      return cat({recorded, flat(run())});
    };
    const std::string failure = difference(results(true), results(false));
    return failure.empty() ? failure : fmt::format("program {}: {}", seed, failure);
  };
  CHECK_EQ(counterexample(property, 120), "");
}

TEST_CASE("independent samples that read values still share their products") {
  const Tensor w = leaf({4, 4});
  const Profiler profiler;
  const auto steps = batched(Ints{3, 1, 2, 3},
                             [&](int64_t count) {
                               Tensor h = wave({4}, count);
                               int64_t taken = 0;
                               for (; taken < count && sum(h).item() < 100; ++taken)
                                 h = tanh(linear(h, w));
                               return std::pair(taken, h);
                             },
                             {.independent = true});
  CHECK_EQ(steps[2].first, 2);
  CHECK_NE(to_string(profiler).find("batched: 3 runs; 9 products joined into 3"),
           std::string::npos);
  CHECK_NE(to_string(profiler).find("stopped early for: a read (2)"), std::string::npos);
}

TEST_CASE("batched takes any range, and any number of samples") {
  const Tensor w = leaf({2, 2});
  const auto f = [&](int64_t i) { return sum(linear(wave({2}, i), w)).item(); };
  CHECK(batched(Ints{}, f).empty());
  const std::vector<double> many = batched(std::views::iota(0, 600), f, {.independent = true});
  REQUIRE_EQ(many.size(), 600);
  for (const int i : {0, 255, 256, 599}) CHECK_EQ(many[i], doctest::Approx(f(i)));
  const auto nested = batched(Ints{1, 2}, [&](int64_t i) { return batched(Ints{i, 5}, f); });
  CHECK_EQ(nested[1][0], doctest::Approx(f(2)));
}

TEST_CASE("a scope holds for its own sample") {
  const Tensor w = leaf({2, 2});
  const auto f = [&](int64_t i) {
    const GradMode mode(i % 2 == 0);
    const GeneratorScope own{Generator(i)};
    const Tensor h = linear(randn({2}, f64), w);
    return h * sum(h).item() + randn({2}, f64);
  };
  const Ints samples{0, 1, 2, 3};
  const Tensors results = batched(samples, f, {.independent = true});
  for (const int64_t i : samples) CHECK_EQ(results[i].requires_grad(), i % 2 == 0);
  CHECK(is_grad_enabled());
  CHECK_CLOSE(flat(results), flat(run_each(false, samples, f)));
}

TEST_CASE("the first sample's exception reaches the caller, and every sample is unwound") {
  const Tensor w = leaf({2, 2});
  const int64_t before = memory_in_use();
  const auto f = [&](int64_t i) {
    Tensor h = wave({2});
    for (int64_t step = 0; step < 4 - i; ++step) {
      try {
        fail("handled in sample {}", i);
      } catch (const Error&) {
        h = linear(h, w);
        h = h / norm(h).item();
        if (i > 0 && step == 3 - i) throw;
      }
    }
    return h;
  };
  for (const bool independent : {false, true})
    CHECK_REFUSED("handled in sample 1", batched(Ints{0, 1, 2, 3}, f, {independent}));
  CHECK_EQ(memory_in_use(), before);
  CHECK_REFUSED("linear: expected 2 features",
                batched(Ints{2, 3}, [&](int64_t n) { return linear(wave({n}), w); }));
}

TEST_CASE("NaN in a sample whose result is not used reaches no gradient") {
  const Tensor w = leaf({3, 3});
  const Tensor b = leaf({3});
  const Tensors samples{wave({3}), full({3}, test::nan, f64), wave({3}, 1)};
  const auto gradients = [&](bool together) {
    const Tensors y = run_each(
        together, samples, [&](const Tensor& x) { return linear(tanh(linear(x, w, b)) * b, w); });
    return values_and_gradients({y[0], y[2]}, {w, b});
  };
  CHECK_CLOSE(gradients(true), gradients(false));
}

TEST_CASE("what samples share is changed in a plain loop's order") {
  const Tensor w = leaf({2, 2});
  const Tensors samples{wave({2}, 1), wave({2}, 2), wave({2}, 3)};
  const auto own_gradient = [&](const Tensor& x) {
    w.set_grad({});
    sum(tanh(linear(x, w))).backward();
    return w.grad();
  };
  CHECK_CLOSE(flat(batched(samples, own_gradient)), flat(run_each(false, samples, own_gradient)));
  const auto by_grad = [&](const Tensor& x) { return grad(sum(tanh(linear(x, w))), w)[0]; };
  CHECK_CLOSE(flat(batched(samples, by_grad)), flat(run_each(false, samples, own_gradient)));

  const auto running_total = [&](bool together, bool reads) {
    const Tensor total = zeros({2}, f64);
    return flat(run_each(together, samples, [&](const Tensor& x) {
      const Tensor y = linear(x + total, w).detach();
      total.add_(reads ? y * sum(y).item() : y);
      return y;
    }));
  };
  CHECK_CLOSE(running_total(true, false), running_total(false, false));
  CHECK_CLOSE(running_total(true, true), running_total(false, true));
}

TEST_CASE("built-in layers and losses run inside batched") {
  nn::LayerNormLSTM lstm(3, 4, {.bidirectional = true});
  nn::MultiheadAttention attention(8, 2);
  Tensors parameters = fill(lstm);
  for (const Tensor& parameter : fill(attention)) parameters.push_back(parameter);
  const Tensors samples{wave({2, 3}), wave({5, 3}), wave({1, 3})};
  const auto loss = [&](const Tensor& x) {
    const Tensor h = lstm(x).output;
    return nn::cross_entropy(attention(h, h, h), arange(x.size(0)));
  };
  const Tensor together = values_and_gradients(batched(samples, loss), parameters);
  const DetectAnomaly op_by_op;
  CHECK_CLOSE(together, values_and_gradients(run_each(false, samples, loss), parameters));
}

TEST_CASE("each thread batches its own samples") {
  const RandomProgram join(2, f64, RandomProgram::Reads::Sometimes);
  const Tensors samples{wave({3, join.width}), wave({6, join.width})};
  const auto results = [&](bool together) {
    const GeneratorScope own{Generator(1)};
    return values_and_gradients(
        run_each(together, samples, [&](const Tensor& x) { return fold(join, x); }),
        join.parameters);
  };
  std::future<Tensor> other = std::async(std::launch::async, results, true);
  CHECK_CLOSE(results(true), results(false));
  CHECK_CLOSE(other.get(), results(false));
}

TEST_CASE("compound assignment, BatchNorm and jvp inside batched act as in a plain loop") {
  const Tensor w = leaf({3, 3});
  const Tensors samples{wave({4, 3}, 1), wave({2, 3}, 2), wave({3, 3}, 3)};
  const auto check = [&](const std::function<Tensors(bool)>& run) {
    CHECK_CLOSE(flat(run(true)), flat(run(false)));
  };
  check([&](bool together) {
    Tensor total = zeros({3, 3}, f64);
    return run_each(together, samples, [&](const Tensor& x) {
      total += (w * 1).detach();
      return sum(linear(x, w)).item() * sum(w * 2).item() * total;
    });
  });
  check([&](bool together) {
    nn::BatchNorm1d norm(3);
    norm.to(f64);
    Tensors results =
        run_each(together, samples, [&](const Tensor& x) { return norm(linear(x, w)); });
    results.push_back(norm.running_var);
    return results;
  });
  check([&](bool together) {
    return run_each(together, samples, [&](const Tensor& x) {
      const auto f = [](const Tensor& t) { return tanh(t) * t; };
      const auto [value, slope] = jvp(f, linear(x, w), x, {.create_graph = true});
      return slope;
    });
  });
}

TEST_CASE("without gradients, what batched puts off does not pile up") {
  const NoGrad guard;
  const Tensor w = ones({1, 4096});
  const int64_t before = memory_in_use();
  int64_t peak = 0;
  const Tensors results = batched(Ints(200), [&](int64_t /*sample*/) {
    peak = std::max(peak, memory_in_use() - before);
    return linear(ones({64, 4096}), w);
  });
  CHECK_LT(peak, 70 << 20);
  CHECK_CLOSE(results.back(), full({64, 1}, 4096.F));
}

TEST_CASE("by default each sample ends before the next starts") {
  const nn::Linear layer(2, 2);
  nn::Dropout dropout(0.99);
  Ints order;
  const Profiler profiler;
  const auto steps = batched(Ints{3, 1, 2}, [&](int64_t depth) {
    dropout.eval();
    int64_t kept = 0;
    Tensor h = ones({2});
    for (int64_t i = 0; i < depth; ++i) kept += all(dropout(h = exp(layer(h))) > 0).item<int64_t>();
    dropout.train();
    static const double first_norm = norm(h).item();
    order.push_back(depth);
    return first_norm > 0 ? kept : -1;
  });
  CHECK_EQ(order, Ints{3, 1, 2});
  CHECK_EQ(steps, Ints{3, 1, 2});
  CHECK_NE(to_string(profiler).find("with {.independent = true}"), std::string::npos);
}

TEST_CASE("independent samples draw the same, however they are run") {
  const Tensor w = leaf({3, 3});
  const auto draws = [&] {
    manual_seed(3);
    return flat(batched(Ints{2, 4, 3},
                        [&](int64_t steps) {
                          Tensor h = wave({3});
                          while (steps-- > 0)
                            h = tanh(linear(h, w)) +
                                multinomial(softmax(h, 0), 1).item() * rand({3}, f64);
                          return h;
                        },
                        {.independent = true}));
  };
  const Tensor taking_turns = draws();
  const DetectAnomaly op_by_op;
  CHECK_CLOSE(taking_turns, draws());
}

TEST_CASE("an independent sample has as much stack as the main thread may") {
  rlimit before{};
  getrlimit(RLIMIT_STACK, &before);
  const rlimit raised{64 << 20, before.rlim_max};
  REQUIRE_EQ(setrlimit(RLIMIT_STACK, &raised), 0);
  const auto f = [](int64_t i) {
    std::array<volatile char, 16 << 20> local;
    local.front() = static_cast<char>(i);
    local.back() = static_cast<char>(i);
    return local.front() + local.back();
  };
  CHECK_EQ(batched(Ints{1, 2}, f, {.independent = true}), std::vector{2, 4});
  setrlimit(RLIMIT_STACK, &before);
}

TEST_CASE("a product that is put off keeps the precision that it was called under") {
  const Tensor w = leaf({64, 64}, 0, f32), x = wave({64}, 1, f32);
  const Tensor exact = linear(x, w);
  kernels::emulated = kernels::Emulated::Pairs;
  set_float32_matmul_precision(Precision::Medium);
  const Tensor y = batched(Ints{0}, [&](int64_t /*sample*/) {
    set_float32_matmul_precision(Precision::Highest);
    Tensor product = linear(x, w);
    set_float32_matmul_precision(Precision::Medium);
    return product;
  })[0];
  set_float32_matmul_precision(Precision::Highest);
  kernels::emulated = kernels::Emulated::Nothing;
  CHECK_CLOSE(y, exact, 1e-6);
}

TEST_CASE("a sample may write to an index or a constant after an op has read it") {
  const Tensor w = leaf({2, 2});
  const auto f = [&](int64_t i) {
    Tensor at = zeros({2, 1}, DType::Int64), c = wave({2, 2}, i);
    const Tensor y = gather(tanh(w.t() + c), 1, at);
    at += 1;
    c += 1;
    c.add_(1);
    return y;
  };
  CHECK_CLOSE(values_and_gradients(run_each(true, Ints{0, 1}, f), {w}),
              values_and_gradients(run_each(false, Ints{0, 1}, f), {w}));
}

TEST_CASE("a write to a constant does not disturb the calls that read an equal one") {
  const Tensor w = leaf({3});
  const Tensor step = ones({}, f64);
  const Tensors matrices{ones({3, 3}, f64), ones({3, 3}, f64)};
  const Tensors results = batched(
      matrices, [&](const Tensor& matrix) { return (w + step) + w * 1.0 + matmul(w, matrix); });
  step.add_(1);
  matrices[0].fill_(2);
  CHECK_CLOSE(grad(sum(results[1]), {w})[0], full({3}, 5.0, f64));
}

TEST_CASE("a gradient passes through a concatenation whose only trainable part is empty") {
  const Tensor w = leaf({3, 3});
  for (const Ints& lengths : {Ints{0}, Ints{0, 2}, Ints{0, 0, 1, 3}}) {
    const auto first_gradient = [&](bool together) {
      const Tensors results = run_each(together, lengths, [&](int64_t length) {
        const Tensor h = linear(wave({length, 3}), w);
        return pad(h, {0, 0, 0, 4 - length}) + sum(cat({ones({1, 3}, f64), h}), 0);
      });
      return grad(sum(sin(results[0])), {w})[0];
    };
    CHECK_CLOSE(first_gradient(true), first_gradient(false));
  }
}

TEST_CASE("memories that are read at every step are joined once") {
  const Tensors memories{leaf({2, 4}), leaf({5, 4}, 1), leaf({3, 4}, 2)};
  const auto attend = [](const Tensor& memory) {
    Tensor h = wave({4});
    for (int step = 0; step < 6; ++step) h = matmul(softmax(matmul(memory, h), 0), memory);
    return h;
  };
  memories[0].named("memory");
  const Tensors together = batched(memories, attend);
  const std::string tape = to_string(together[0].tape());
  REQUIRE_NE(tape.find("memory"), std::string::npos);
  CHECK_EQ(tape.find("memory"), tape.rfind("memory"));
  CHECK_CLOSE(grad(sum(together[1]), {memories[1]}, {.retain_graph = true})[0],
              grad(sum(attend(memories[1])), {memories[1]})[0]);
  CHECK_CLOSE(values_and_gradients(together, memories),
              values_and_gradients(run_each(false, memories, attend), memories));
}

TEST_CASE("an error that has to wait names its op and its sample") {
  const Tensor w = leaf({3}), table = leaf({3, 2});
  CHECK_REFUSED(
      "multinomial: the weights must be finite and not negative (in sample 1 of batched)",
      batched(std::vector{1, -1, 1}, [&](int sign) { return multinomial(sign * exp(w), 1); }));
  CHECK_REFUSED("is out of range for size 3 (in sample 2 of batched)",
                batched(Ints{0, 0, 3},
                        [&](int64_t shift) { return embedding(argmax(exp(w)) + shift, table); }));
}

TEST_CASE("a leaf that only an unused sample read gets no gradient") {
  const Tensors samples{leaf({3}), leaf({3}, 1), leaf({3}, 2)};
  const Tensor w = leaf({3, 3});
  const Tensors y = batched(samples, [&](const Tensor& x) { return tanh(linear(x, w)); });
  sum(y[0] + y[2]).backward();
  CHECK(samples[2].grad().defined());
  CHECK_FALSE(samples[1].grad().defined());
}

TEST_CASE("built-in layers on one sequence each join as one batch") {
  const nn::Conv1d convolution(4, 4, 3, {.padding = 1});
  const nn::TransformerEncoder encoder(4, 2, 1, {.dim_feedforward = 8});
  const nn::LSTM lstm(4, 2, {.bidirectional = true});
  const Profiler profiler;
  const Tensors y = batched(Ints{3, 5, 2}, [&](int64_t length) {
    return nn::cross_entropy(lstm(encoder(convolution(wave({length, 4}, length, f32)))).output,
                             zeros({length}, DType::Int64));
  });
  CHECK_EQ(profiler.fusions().size(), 1);
  for (const Profiler::Row& row : profiler.rows()) {
    if (row.name == "lstm" || row.name == "attention" || row.name == "cross_entropy")
      CHECK_EQ(row.forward.calls, 1);
  }
  CHECK_EQ(profiler.fusions()[0].products, 3 * profiler.fusions()[0].joined_products);
}
