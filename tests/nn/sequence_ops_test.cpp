#include "support.hpp"

namespace {

/// `[1, 2, 3]`, an empty sequence, and `[5, 4]`.
nn::PackedSequence numbers() { return nn::pack_rows(tensor({1.0, 2.0, 3.0, 5.0, 4.0}), {3, 0, 2}); }

Ints rows(const nn::PackedSequence& batch) { return ints(nn::unpack_rows(batch)); }

}  // namespace

TEST_CASE("pooling gives a row for each sequence, and zeros for an empty one") {
  CHECK(ints(nn::first_step(numbers())) == Ints{1, 0, 5});
  CHECK(ints(nn::sum_pool(numbers())) == Ints{6, 0, 9});
  CHECK_CLOSE(nn::mean_pool(numbers()), tensor({2.0, 0.0, 4.5}));
  CHECK(ints(nn::max_pool(numbers().map(neg))) == Ints{-1, 0, -4});
  CHECK_CLOSE(nn::attention_pool(numbers(), numbers().map(spool::log)),
              tensor({14.0 / 6, 0.0, 41.0 / 9}));
  const Tensor x = leaf({3, 2, 4});
  CHECK_CLOSE(values_and_gradients({nn::max_pool(x)}, {x}),
              values_and_gradients({max(x, 0).values}, {x}));
  CHECK_CLOSE(nn::softmax_over_time(x, {.batch_first = true}), softmax(x, 1));
  CHECK_CLOSE(nn::softmax_over_time(full({2}, -inf)), zeros({2}));
  CHECK_CLOSE(nn::max_pool(tensor({1.0, test::nan, 2.0})), tensor(test::nan));
}

TEST_CASE("sequences can be reversed, selected, spread over, joined and added") {
  const auto padded = nn::pad_sequence({tensor({1, 2, 3}), tensor({4, 5})}, {.batch_first = true});
  CHECK(ints(nn::reverse(padded).data()) == Ints{3, 2, 1, 5, 4, 0});
  CHECK(ints(nn::select_sequences(padded, {1, 1}).data()) == Ints{4, 5, 4, 5});
  CHECK(rows(nn::select_sequences(numbers(), {2, 1, 0})) == Ints{5, 4, 1, 2, 3});
  CHECK(rows(nn::spread(tensor({7, 8, 9}), numbers())) == Ints{7, 7, 7, 9, 9});
  CHECK(rows(numbers() + nn::pad_packed_sequence(numbers())) == Ints{2, 4, 6, 10, 8});
  CHECK(rows(nn::cat_features(numbers(), nn::reverse(numbers()))) ==
        Ints{1, 3, 2, 2, 3, 1, 5, 4, 4, 5});
  CHECK_REFUSED("hold 3 and 2", numbers() + padded);
  CHECK_REFUSED("index 3 is out of range", nn::select_sequences(numbers(), {3}));
  CHECK_REFUSED("a row for each of 3", nn::spread(tensor({7}), numbers()));
}

TEST_CASE("scan runs a cell in either direction, from each sequence's own state") {
  const auto add = [](const Tensor& x, const Tensor& total) { return x + total; };
  const auto [output, state] =
      nn::scan(add, numbers(), tensor({0.0, 7.0, 10.0}), {.reverse = true});
  CHECK(rows(output) == Ints{6, 5, 3, 19, 14});
  CHECK(ints(state) == Ints{6, 7, 19});

  nn::LSTMCell cell(2, 3);
  nn::LSTM lstm(2, 3);
  fill(cell);
  fill(lstm);
  const auto x = nn::pack_rows(wave({5, 2}), {2, 3});
  const auto scanned = nn::scan(cell, x, nn::LSTMState{zeros({2, 3}, f64), zeros({2, 3}, f64)});
  CHECK_CLOSE(scanned.output.data(), lstm(x).output.data());
  CHECK_CLOSE(scanned.state.c, lstm(x).state.c[0]);
  CHECK_REFUSED("a row for each of 3", nn::scan(add, numbers(), zeros({2})));
}

TEST_CASE("an LSTM gives each step's cell state on request") {
  nn::LSTM lstm(1, 1);
  for (const Tensor& parameter : lstm.parameters()) nn::init::zeros_(parameter);
  lstm.weights[0][0].weight_ih.detach()[2].fill_(1);
  CHECK_CLOSE(flatten(lstm.with_cells(ones({3, 1})).cells), tensor({0.380797, 0.571196, 0.666395}),
              1e-6);
}

TEST_CASE("recurrent dropout keeps one mask for a whole sequence") {
  nn::RNN adder(1, 1,
                {.nonlinearity = nn::Nonlinearity::ReLU, .bias = false, .recurrent_dropout = 0.5});
  for (const Tensor& parameter : adder.parameters()) nn::init::ones_(parameter);
  const GeneratorScope scope{Generator(1)};
  const Tensor totals = adder(ones({4, 40, 1})).last_hidden();
  CHECK((all((totals == 1) | (totals == 15)) & any(totals == 1) & any(totals == 15)).item<bool>());
  adder.eval();
  CHECK(adder(ones({4, 1})).last_hidden().item() == 4);
}

TEST_CASE("a LayerNorm LSTM follows its formula") {
  nn::LayerNormLSTM lstm(2, 3);
  Tensors inputs = fill(lstm);
  inputs.push_back(leaf({3, 2}));
  const RecurrentWeights& w = lstm.weights[0][0];
  const auto& norms = lstm.norms[0][0];
  const auto standard = [](const Tensor& v) {
    return (v - mean(v)) / sqrt(var(v, {}, {.correction = 0}) + 1e-5);
  };
  Tensor h = zeros({3}, f64);
  Tensor c = h;
  for (const Tensor& x : unbind(inputs.back())) {
    const Tensors gates =
        chunk(standard(matmul(w.weight_ih, x)) * norms.ih.weight +
                  standard(matmul(w.weight_hh, h)) * norms.hh.weight + w.bias_ih + w.bias_hh,
              4);
    c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
    h = sigmoid(gates[3]) * tanh(standard(c) * norms.cell.weight + norms.cell.bias);
  }
  CHECK_CLOSE(values_and_gradients({lstm(inputs.back()).last_hidden()}, inputs),
              values_and_gradients({h}, inputs));
}

TEST_CASE("detaching the state truncates backpropagation") {
  nn::LSTM lstm(2, 3);
  fill(lstm);
  const Tensor x = leaf({4, 2});
  const auto first = lstm(slice(x, 0, 0, 2));
  sum(first.output).backward();
  x.set_grad({});
  const Tensor rest = lstm(slice(x, 0, 2), first.state.detach()).output;
  CHECK_CLOSE(rest, slice(lstm(x).output, 0, 2));
  sum(rest).backward();
  CHECK(ints(any(x.grad(), 1)) == Ints{0, 0, 1, 1});
}

TEST_CASE("bare scores are laid out like the tokens that they pool") {
  const Tensor x = wave({3, 2, 4});
  const Tensor scores = wave({3, 2}, 1);
  const nn::PaddedBatch padded(x, {3, 1});
  const Tensor expected = nn::attention_pool(padded, padded.with_data(scores));
  CHECK_CLOSE(nn::attention_pool(padded, scores), expected);
  CHECK_CLOSE(
      nn::attention_pool(nn::to_packed(padded), nn::to_packed(padded.with_data(scores)).data()),
      expected);
  CHECK_CLOSE(nn::attention_pool(x, scores), sum(x * unsqueeze(softmax(scores, 0), 2), 0));
}
