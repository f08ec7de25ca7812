// Each fused primitive against its composed twin.
#include "fused/batch_norm.hpp"
#include "fused/cross_entropy.hpp"
#include "fused/recurrent.hpp"
#include "fused/taps.hpp"
#include "support.hpp"

namespace {

struct Layer {
  RecurrentInputs inputs;
  Tensors leaves;

  Layer(CellType cell, const Ints& lengths, int64_t hidden, int64_t directions, bool extras,
        DType dtype) {
    const auto make = [&](const Dims& shape, bool wanted = true) {
      if (wanted) leaves.push_back((0.4 * wave(shape, std::ssize(leaves), dtype)).requires_grad_());
      return wanted ? leaves.back() : Tensor{};
    };
    int64_t tokens = 0;
    for (const int64_t length : lengths) tokens += length;
    const bool projects = extras && cell == CellType::LSTM;
    const int64_t output = projects ? hidden - 1 : hidden;
    const int64_t gates = gate_count(cell) * hidden;
    const int64_t batch = std::ssize(lengths);
    inputs = {cell,
              make({tokens, 3}),
              nn::PackedSequence(zeros({tokens}), lengths).batch_sizes(),
              batch,
              {}};
    for (int64_t d = 0; d < directions; ++d) {
      inputs.directions.push_back({make({gates, 3}), make({gates, output}), make({gates}, extras),
                                   make({gates}, extras), make({output, hidden}, projects)});
    }
    inputs.h0 = make({directions, batch, output}, extras);
    inputs.c0 = make({directions, batch, hidden}, projects);
    if (extras) inputs.state_mask = dropout_mask({directions, batch, output}, 0.3, dtype);
  }

  Tensors outputs(RecurrentOutputs (*run)(const RecurrentInputs&)) const {
    const auto [y, h, c, cells] = run(inputs);
    return c.defined() ? Tensors{y, h, c, cells} : Tensors{y, h};
  }

  std::string difference_from_twin() const {
    return difference(values_and_gradients(outputs(recurrent_layer), leaves),
                      values_and_gradients(outputs(composed::recurrent_layer), leaves));
  }
};

constexpr std::array all_cells{CellType::Tanh, CellType::ReLU, CellType::GRU, CellType::LSTM};

}  // namespace

TEST_CASE("a fused recurrent layer equals the loop over its cell, for any lengths") {
  for (const CellType cell : all_cells) {
    for (const bool extras : {false, true}) {
      CHECK_EQ(counterexample([&](const Ints& lengths) {
                 return Layer(cell, lengths, 3, 2, extras, f64).difference_from_twin();
               }),
               "");
    }
  }
}

TEST_CASE("a fused recurrent layer equals its twin on every SIMD target") {
  on_every_simd_target([] {
    for (const CellType cell : all_cells) {
      for (const DType dtype : {f32, f64})
        CHECK_EQ(Layer(cell, {3, 1, 3, 0, 2}, 19, 2, true, dtype).difference_from_twin(), "");
    }
  });
}

TEST_CASE("a fused recurrent layer equals its twin when threads share the sequences") {
  const Ints lengths{20, 3, 9, 0, 12, 12, 7, 1, 15, 4};
  for (const int64_t threads : {2, 3}) {
    with_threads(threads, [&] {
      CHECK_EQ(Layer(CellType::LSTM, lengths, 48, 1, true, f64).difference_from_twin(), "");
      CHECK_EQ(Layer(CellType::GRU, lengths, 48, 2, false, f64).difference_from_twin(), "");
    });
  }
}

TEST_CASE("the fused primitives have first and second derivatives") {
  for (const CellType cell : all_cells) {
    const Layer layer(cell, {2, 1}, 2, cell == CellType::Tanh ? 2 : 1, true, f64);
    const TensorFunction f = [&](const Tensors&) { return layer.outputs(recurrent_layer); };
    CHECK(gradcheck(f, layer.leaves));
    CHECK(gradgradcheck(f, layer.leaves));
  }
  const TensorFunction loss = [](const Tensors& x) {
    return cross_entropy_rows(x[0], tensor({2, -1}), x[1], -1, 0.1);
  };
  CHECK(gradcheck(loss, {leaf({2, 3}), leaf({3})}));
  CHECK(gradgradcheck(loss, {leaf({2, 3}), leaf({3})}));
}

TEST_CASE("a sum of taps equals its twin on every SIMD target, and with threads") {
  const auto check = [](int64_t tokens, int64_t channels, DType dtype) {
    const Tensor x = leaf({tokens + 1, channels}, 1, dtype);
    const Tensor weights = leaf({3, channels}, 2, dtype);
    const Tensor taps = clamp(unsqueeze(arange(tokens), 1) + 2 * arange(3), {.max = tokens + 1});
    CHECK_CLOSE(values_and_gradients({sum_of_taps(x, taps, weights)}, {x, weights}),
                values_and_gradients({composed::sum_of_taps(x, taps, weights)}, {x, weights}));
  };
  on_every_simd_target([&] {
    check(19, 147, f32);
    check(2, 67, f64);
    check(0, 3, f32);
  });
  with_threads(3, [&] { check(400, 256, f64); });
  const TensorFunction f = [](const Tensors& t) {
    return sum_of_taps(t[0], tensor({{0, 1}, {1, 2}}), t[1]);
  };
  CHECK(gradgradcheck(f, {leaf({2, 3}), leaf({2, 3}, 1)}));
}

TEST_CASE("fused batch normalisation equals its twin") {
  const Tensors leaves{leaf({5, 3}), leaf({3}, 1), leaf({3}, 2)};
  const auto results = [&](auto normalize) {
    const NormalizedColumns r = normalize(leaves[0], leaves[1], leaves[2], 0.1);
    return flat({values_and_gradients({r.y}, leaves), r.mean, r.variance});
  };
  CHECK_CLOSE(results(batch_norm_rows), results(composed::batch_norm_rows));
  CHECK(gradgradcheck([](const Tensors& t) { return batch_norm_rows(t[0], t[1], t[2], 0.1).y; },
                      leaves));
}

TEST_CASE("fused cross-entropy equals its twin, and never reads an ignored row") {
  on_every_simd_target([] {
    for (const DType dtype : {f32, f64}) {
      const Tensor logits = 5 * wave({3, 21}, 0, dtype);
      logits[1].fill_(test::nan);
      logits.requires_grad_();
      for (const double smoothing : {0.0, 0.3}) {
        const auto run = [&](auto loss) {
          return values_and_gradients(
              {loss(logits, tensor({20, -1, 4}), wave({21}, 1, dtype) + 2, -1, smoothing)},
              {logits});
        };
        CHECK(all(isfinite(run(cross_entropy_rows))).item<bool>());
        CHECK_CLOSE(run(cross_entropy_rows), run(composed::cross_entropy_rows));
      }
    }
  });
}
