#include "fused/recurrent.hpp"

#include <sstream>

#include "support.hpp"

namespace {

/// A one-unit ReLU RNN whose state is a running sum.
nn::RNN adder(bool bidirectional) {
  nn::RNN rnn(
      1, 1,
      {.nonlinearity = nn::Nonlinearity::ReLU, .bias = false, .bidirectional = bidirectional});
  for (const Tensor& weight : rnn.parameters()) nn::init::ones_(weight);
  return rnn;
}

Tensors parts(const Tensor& h) { return {h}; }
Tensors parts(const nn::LSTMState& state) { return {state.h, state.c}; }

/// As tests/reference/recurrent.py runs it.
template <class State>
Tensor run_case(nn::Recurrent<State>&& rnn, DType dtype, bool with_state) {
  const Tensors parameters = fill(rnn, dtype);
  Tensors inputs{leaf({2, 2}, 100, dtype), leaf({4, 2}, 101, dtype), leaf({1, 2}, 102, dtype)};
  const nn::PackedSequence batch = nn::pack_sequence(inputs);
  State first;
  if (with_state) {
    int64_t key = 200;
    for (const Tensor& part : parts(rnn(batch).state))
      inputs.push_back(leaf(part.shape(), key++, dtype));
    if constexpr (std::same_as<State, Tensor>)
      first = inputs[3];
    else
      first = {inputs[3], inputs[4]};
  }
  const auto [output, last] = rnn(batch, first);
  Tensors outputs = nn::unpack_sequence(output);
  for (const Tensor& part : parts(last)) outputs.push_back(part);
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return values_and_gradients(outputs, inputs);
}

Tensor run_case(const std::string& name, DType dtype) {
  std::string cell;
  std::string depth;
  int directions = 0;
  bool bias = false;
  bool state = false;
  std::istringstream(name) >> cell >> depth >> directions >> bias >> state;
  const int64_t layers = depth == "one" ? 1 : 2;
  const double dropout = depth == "dropped" ? 1 : 0;
  if (cell == "gru")
    return run_case(nn::GRU(2, 3, {layers, bias, false, dropout, directions == 2}), dtype, state);
  if (cell == "lstm" || cell == "projected") {
    return run_case(
        nn::LSTM(2, 3, {layers, bias, false, dropout, directions == 2, cell == "lstm" ? 0 : 2}),
        dtype, state);
  }
  const auto nonlinearity = cell == "relu" ? nn::Nonlinearity::ReLU : nn::Nonlinearity::Tanh;
  return run_case(nn::RNN(2, 3, {layers, nonlinearity, bias, false, dropout, directions == 2}),
                  dtype, state);
}

template <class Layer, class Cell>
void check_against_cell() {
  Layer layer(3, 4);
  Cell cell(3, 4);
  const Tensors layer_parameters = fill(layer);
  const Tensors cell_parameters = fill(cell);
  const Tensor x = wave({5, 2, 3});
  auto state = cell(x[0]);
  for (int64_t t = 1; t < 5; ++t) state = cell(x[t], state);
  CHECK_CLOSE(values_and_gradients(parts(layer(x).state), layer_parameters),
              values_and_gradients(parts(state), cell_parameters));
}

}  // namespace

TEST_CASE("RNN, GRU and LSTM match PyTorch over the option grid") {
  const TensorDict cases = reference("recurrent");
  CHECK(cases.size() == 85);
  for (const auto& entry : cases) {
    CAPTURE(entry.first);
    CHECK_CLOSE(run_case(entry.first, f64), entry.second, 1e-9);
    CHECK_CLOSE(run_case(entry.first, f32), entry.second, 1e-4);
  }
}

TEST_CASE("a layer equals the loop over its cell module") {
  check_against_cell<nn::RNN, nn::RNNCell>();
  check_against_cell<nn::GRU, nn::GRUCell>();
  check_against_cell<nn::LSTM, nn::LSTMCell>();
}

TEST_CASE("an empty sequence keeps its initial state") {
  const nn::PaddedBatch batch(tensor({{{1.0}, {2.0}}, {{3.0}, {4.0}}}), {2, 0},
                              {.batch_first = true});
  CHECK(ints(adder(false)(batch).state) == Ints{3, 0});
  CHECK(ints(adder(false)(batch, tensor({{{10.0}, {20.0}}})).state) == Ints{13, 20});
}

TEST_CASE("last_hidden has both directions' final states") {
  const auto batch = nn::pad_sequence({tensor({{1.0}, {2.0}, {3.0}}), tensor({{4.0}, {5.0}})});
  CHECK_CLOSE(adder(true)(batch).last_hidden(), tensor({{6, 6}, {9, 9}}));
  CHECK_CLOSE(adder(true)(tensor({{1.0}, {2.0}})).last_hidden(), tensor({3, 3}));
}

TEST_CASE("batch_first applies to a bare tensor only") {
  nn::GRU steps_first(3, 2);
  nn::GRU batch_first(3, 2, {.batch_first = true});
  fill(steps_first);
  fill(batch_first);
  const Tensor x = wave({4, 2, 3});
  CHECK_CLOSE(batch_first(transpose(x, 0, 1)).output, transpose(steps_first(x).output, 0, 1));
  CHECK_CLOSE(batch_first(nn::PaddedBatch(x, {4, 4})).output.data(), steps_first(x).output);
}

TEST_CASE("dropout falls between layers, and only in training") {
  nn::LSTM lstm(2, 8, {.num_layers = 2, .dropout = 0.5});
  const Tensor x = wave({5, 2}, 0, f32);
  CHECK(!equal(lstm(x).output, lstm(x).output));
  CHECK(equal(lstm(x).state.h[0], lstm(x).state.h[0]));
  lstm.eval();
  CHECK(equal(lstm(x).output, lstm(x).output));
}

TEST_CASE("a recurrent layer is one entry on the tape") {
  const Tape tape =
      nn::LSTM(2, 3, {.bidirectional = true})(nn::pack_sequence({ones({9, 2}), ones({4, 2})}))
          .output.data()
          .tape();
  REQUIRE(tape.size() == 1);
  CHECK(tape[0].name() == "lstm");
}

TEST_CASE("misuse of a recurrent layer is a clear error") {
  const nn::LSTM lstm(5, 2);
  CHECK_REFUSED("expected 5 features, got 3", lstm(nn::pack_sequence({ones({2, 3})})));
  CHECK_REFUSED("Embedding", lstm(nn::pack_sequence({arange(5)})));
  CHECK_REFUSED(".to()", lstm(ones({2, 5}, f64)));
  CHECK_REFUSED("state h of shape [1, 3, 2]",
                lstm(ones({2, 3, 5}), {ones({1, 2, 2}), ones({1, 3, 2})}));
  CHECK_REFUSED("proj_size", nn::LSTM(5, 2, {.proj_size = 2}));
  CHECK_REFUSED("num_layers", nn::GRU(5, 2, {.num_layers = 0}));
  CHECK_REFUSED("expected 5 features", nn::LSTMCell(5, 2)(ones({3})));
}

TEST_CASE("packed weights follow every kind of write") {
  nn::LSTM lstm(3, 5, {.proj_size = 2});
  const Tensor x = wave({4, 3}, 0, f32);
  const auto check_against_fresh = [&](DType dtype = f32) {
    nn::LSTM fresh(3, 5, {.proj_size = 2});
    fresh.to(dtype);
    fresh.load_state_dict(lstm.state_dict());
    CHECK(equal(lstm(x.to(dtype)).output, fresh(x.to(dtype)).output));
  };
  check_against_fresh();
  sum(lstm(x).output).backward();
  optim::SGD(lstm.parameters(), {.lr = 1}).step();
  check_against_fresh();
  for (const auto& [name, weight] : lstm.state_dict()) {
    weight[1].fill_(0.5);
    check_against_fresh();
    const Tensor handle = weight;
    handle.write([&](std::span<float> values) {
      lstm(x);
      values[0] += 1;
    });
    check_against_fresh();
  }
  lstm.load_state_dict(nn::LSTM(3, 5, {.proj_size = 2}).state_dict());
  check_against_fresh();
  on_every_simd_target(check_against_fresh);
  lstm.to(f64);
  check_against_fresh(f64);
}

TEST_CASE("weights that share a storage are packed apart") {
  const Tensor weights = wave({2, 4, 4});
  const auto run = [](const Tensor& input, const Tensor& state) {
    return recurrent_layer({CellType::Tanh, wave({3, 4}, 1), {1, 1, 1}, 1, {{input, state}}}).y;
  };
  CHECK(equal(run(weights[0], weights[1]), run(weights[0].clone(), weights[1].clone())));
}

TEST_CASE("only the last backward pass overwrites the gates") {
  const nn::LSTM lstm(3, 5, {.bidirectional = true});
  const Tensor loss = sum(lstm(nn::PackedSequence(wave({7, 3}, 0, f32), {3, 4})).output.data());
  const Tensor first = flat(grad(loss, lstm.parameters(), {.retain_graph = true}));
  CHECK(equal(flat(grad(loss, lstm.parameters())), first));
}

TEST_CASE("dropout between the layers of a one-layer network warns") {
  CHECK_WARNS("LSTM: dropout acts between layers", nn::LSTM(2, 2, {.dropout = 0.5}));
  CHECK_WARNS("GRU: dropout acts between layers", nn::GRU(2, 2, {.dropout = 0.5}));
  CHECK_EQ(warnings_of([] { nn::RNN(2, 2, {.num_layers = 2, .dropout = 0.5}); }), "");
}
