#include "nn/random_program.hpp"

namespace {

nn::PackedSequence sequences_of(const Ints& lengths, int64_t width, DType dtype = f64) {
  return {leaf({sum(tensor(lengths)).item<int64_t>(), width}, 9, dtype), lengths};
}

}  // namespace

TEST_CASE("a compiled scan of a random cell equals the plain scan") {
  unsigned seed = 0;
  const auto property = [&](const Ints& lengths) {
    const DType dtype = ++seed % 4 == 0 ? f32 : f64;
    const RandomProgram cell(
        seed, dtype, seed % 5 == 0 ? RandomProgram::Reads::Sometimes : RandomProgram::Reads::Never);
    const nn::PackedSequence x = sequences_of(lengths, cell.width, dtype);
    const Tensor initial = leaf({x.size(), cell.width}, 8, dtype);
    Tensors inputs = cell.parameters;
    inputs.insert(inputs.end(), {x.data(), initial});
    const auto results = [&](bool compile) {
      const auto run = [&]() -> Tensors {
        const auto [output, state] =
            nn::scan(cell, x, initial, {.reverse = seed % 2 == 1, .compile = compile});
        return {output.data(), state};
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

TEST_CASE("a compiled scan is one entry, and says what it joined") {
  const nn::PackedSequence x = sequences_of({3, 5, 0, 2}, 4);
  const Tensor w = leaf({4, 4}, 1);
  const Tensor u = leaf({4, 4}, 2);
  const auto cell = [&](const Tensor& token, const Tensor& h) {
    return softmax(linear(token, w) + linear(h, u), 1);
  };
  const Profiler profiler;
  const Tensor y = nn::scan(cell, x, zeros({4, 4}, f64), {.compile = true}).output.data();
  REQUIRE_EQ(y.tape().size(), 1);
  CHECK_EQ(y.tape()[0].name(), "scan");
  // The five products of the input become one, and those of the state must wait for each other.
  CHECK(y.tape()[0].attributes().starts_with("products=10, joined_into=6"));
  CHECK_NE(to_string(profiler).find("run one by one: softmax (5)"), std::string::npos);
}

TEST_CASE("a compiled cell may count its calls, use the number of rows, and throw") {
  const nn::PackedSequence x = sequences_of({3, 1, 2}, 2);
  const auto run = [&](bool compile, int64_t fails_at, Tensor& last) {
    int64_t calls = 0;
    const auto cell = [&](const Tensor& token, const Tensor& h) {
      require(++calls != fails_at, "the cell's own error");
      return last = h * calls + token / token.size(0);
    };
    return nn::scan(cell, x, ones({3, 2}, f64), {.compile = compile}).output.data();
  };
  Tensor plain, compiled;
  CHECK_CLOSE(run(true, 0, compiled), run(false, 0, plain));
  CHECK_REFUSED("the cell's own error", run(false, 3, plain));
  CHECK_REFUSED("the cell's own error", run(true, 3, compiled));
  CHECK_CLOSE(values_and_gradients({compiled}, {x.data()}),
              values_and_gradients({plain}, {x.data()}));
}

TEST_CASE("a compiled cell sees each write in its turn") {
  const nn::PackedSequence x = sequences_of({4, 2}, 3);
  const auto run = [&](bool compile) {
    const NoGrad guard;
    const Tensor w = wave({3, 3});
    const auto cell = [&](const Tensor& token, const Tensor& h) {
      Tensor next = tanh(linear(h + token, w));
      w.mul_(0.5);
      return next;
    };
    return nn::scan(cell, x, ones({2, 3}, f64), {.compile = compile}).output.data();
  };
  CHECK_CLOSE(run(true), run(false));
}

TEST_CASE("a gradient from inside a compiled scan is whole or refused") {
  const nn::PackedSequence x = sequences_of({3}, 2);
  const auto first_state = [&](bool compile, bool retain) {
    Tensors states;
    const auto cell = [&](const Tensor& token, const Tensor& h) {
      states.push_back(tanh(h + token));
      if (retain) states.back().retain_grad();
      return states.back();
    };
    sum(nn::scan(cell, x, zeros({1, 2}, f64), {.compile = compile}).output.data()).backward();
    return states[0];
  };
  CHECK_CLOSE(first_state(true, true).grad(), first_state(false, true).grad());
  CHECK_REFUSED("never exists on its own", first_state(true, false).retain_grad());
}

TEST_CASE("NaN in one sequence of a compiled scan stays there") {
  const RandomProgram cell(4, f64);
  const auto first_sequence = [&](double other) {
    manual_seed(0);
    const Tensor clean = leaf({3, cell.width});
    const auto x = nn::pack_sequence({clean, full({4, cell.width}, other, f64)});
    const auto y = nn::scan(cell, x, zeros({2, cell.width}, f64), {.compile = true}).output;
    return values_and_gradients({nn::unpack_sequence(y)[0]}, {clean});
  };
  CHECK_CLOSE(first_sequence(test::nan), first_sequence(1));
}

TEST_CASE("scan takes several inputs of any kinds") {
  const auto x = nn::pad_sequence({tensor({1., 2., 3.}), tensor({4., 5.})});
  const auto resets = nn::pack_sequence({tensor({false, false, true}), tensor({false, false})});
  const auto cell = [](const Tensor& value, const Tensor& reset, const Tensor& total) {
    return where(reset, value, total + value);
  };
  for (const bool compile : {false, true}) {
    const auto [output, state] =
        nn::scan(cell, std::tuple{x, resets}, zeros({2}, x.data().dtype()), {.compile = compile});
    CHECK_EQ(ints(nn::unpack_rows(nn::to_packed(output))), Ints{1, 3, 3, 4, 9});
    CHECK_EQ(ints(state), Ints{3, 9});
  }
  const auto shorter = nn::pack_sequence({tensor({false, true}), tensor({false, false})});
  CHECK_REFUSED("equal lengths", nn::scan(cell, std::tuple{x, shorter}, zeros({2})));
}

TEST_CASE("batches take arithmetic with batches, per-feature tensors and numbers") {
  const Tensors parts{wave({2, 3}, 1), wave({0, 3}), wave({4, 3}, 2)};
  const nn::PaddedBatch padded = nn::pad_sequence(parts, {.padding_value = test::nan});
  const nn::PackedSequence packed = nn::pack_sequence(parts);
  const Tensor scale = leaf({3});
  const auto formula = [&](const auto& a, const auto& b) {
    return (1 - a * b) / (scale * -b + 5) - scale / (a + 3);
  };
  const nn::PaddedBatch result = formula(padded, packed);
  CHECK_CLOSE(values_and_gradients({nn::unpack_rows(nn::to_packed(result))}, {scale}),
              values_and_gradients({formula(cat(parts), cat(parts))}, {scale}));
  CHECK_FALSE(any(isnan(result.data())).item<bool>());
  CHECK_REFUSED("spread", packed * ones({6, 3}, f64));
  CHECK_REFUSED("equal lengths", packed - nn::pack_sequence({parts[2], parts[1], parts[0]}));
}
