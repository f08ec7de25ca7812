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

TEST_CASE("a compiled scan emits ordinary entries, and says what it joined") {
  const nn::PackedSequence x = sequences_of({3, 5, 0, 2}, 4);
  const Tensor w = leaf({4, 4}, 1);
  const Tensor u = leaf({4, 4}, 2);
  const auto cell = [&](const Tensor& token, const Tensor& h) {
    return softmax(linear(token, w) + linear(h, u), 1);
  };
  const Profiler profiler;
  const Tensor y = nn::scan(cell, x, zeros({4, 4}, f64), {.compile = true}).output.data();
  // The five products of the input become one, and those of the state must wait for each other.
  CHECK_EQ(std::ranges::count(y.tape(), "linear", &TapeEntry::name), 6);
  CHECK_NE(to_string(y.tape()).find("calls=5"), std::string::npos);
  CHECK_NE(to_string(profiler).find("10 products joined into 6"), std::string::npos);
  CHECK_NE(to_string(profiler).find("as no like call was ready: linear (5), softmax (5)"),
           std::string::npos);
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

TEST_CASE("a tensor from inside a compiled scan has its whole gradient") {
  const nn::PackedSequence x = sequences_of({3}, 2);
  const auto of_first_state = [&](bool compile, bool at_once) {
    Tensors states;
    const auto cell = [&](const Tensor& token, const Tensor& h) {
      states.push_back(tanh(h + token));
      if (at_once) states.back().retain_grad();
      return states.back();
    };
    const Tensor y = nn::scan(cell, x, zeros({1, 2}, f64), {.compile = compile}).output.data();
    states[0].retain_grad();
    sum(y).backward();
    return states[0].grad();
  };
  for (const bool at_once : {false, true})
    CHECK_CLOSE(of_first_state(true, at_once), of_first_state(false, at_once));
}

TEST_CASE("a compiled scan does not copy a weight that was transposed outside it") {
  const Tensor weight = leaf({4000, 16}, 0, f32), turned = weight.t();
  const nn::PackedSequence x = sequences_of({100}, 16, f32);
  const auto memory = [&](bool compile) {
    const int64_t before = memory_in_use();
    const auto cell = [&](const Tensor& token, const Tensor& h) {
      return tanh(token + h + argmax(matmul(h, turned), 1, {.keepdim = true}));
    };
    const auto result = nn::scan(cell, x, zeros({1, 16}), {.compile = compile});
    return memory_in_use() - before;
  };
  CHECK_LE(memory(true), 2 * memory(false));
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
