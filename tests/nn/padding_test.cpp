// The first promise: a sequence gets what it would get alone, whatever is beside or around it.
#include "support.hpp"

namespace {

constexpr int64_t width = 4;

/// Each sequence's share of a layer's or a loss's result.
Tensors by_sequence(const nn::PackedSequence& batch) { return nn::unpack_sequence(batch); }
Tensors by_sequence(const Tensor& rows) { return unbind(rows); }
Tensors by_sequence(const nn::PaddedBatch& batch) {
  const Tensor padding = masked_select(
      batch.data(), ~reshape(batch.mask(), batch.mask().shape().followed_by(
                                               std::vector<int64_t>(batch.data().dim() - 2, 1))));
  require(!any(padding), "the output's padding is not 0");
  return nn::unpad_sequence(batch);
}

struct Subject {
  Tensors parameters;
  std::function<Tensors(const nn::PaddedBatch&)> padded;
  std::function<Tensors(const nn::PackedSequence&)> packed;
};

std::string violation(const Subject& subject, const Ints& lengths) {
  Tensors xs;
  Tensors alone;
  for (const int64_t length : lengths) {
    xs.push_back(leaf({length, width}, std::ssize(xs)));
    alone.push_back(subject.packed(nn::pack_sequence({xs.back()}))[0]);
  }
  Tensors inputs = xs;
  inputs.insert(inputs.end(), subject.parameters.begin(), subject.parameters.end());
  const Tensor expected = values_and_gradients(alone, inputs);
  if (!all(isfinite(expected))) return "a sequence alone gives NaN or infinity";

  const auto padded = [&](bool batch_first, nn::Side side) {
    return subject.padded(
        nn::pad_packed_sequence(nn::pack_sequence(xs), {batch_first, test::nan, 8, side}));
  };
  const std::map<std::string, std::function<Tensors()>> forms{
      {"packed", [&] { return subject.packed(nn::pack_sequence(xs)); }},
      {"right-padded", [&] { return padded(false, nn::Side::Right); }},
      {"left-padded", [&] { return padded(true, nn::Side::Left); }},
  };
  for (const auto& [form, run] : forms) {
    std::string failure = difference(values_and_gradients(run(), inputs), expected);
    const NoGrad guard;
    failure += difference(flat(run()), flat(alone));
    if (!failure.empty()) return fmt::format("{}: {}", form, failure);
  }
  return "";
}

/// `apply(layer, batch)` gives a batch, or a row for each sequence.
template <class Layer, class Apply>
void check(const std::string& name, Layer layer, const Apply& apply) {
  layer.eval();
  const auto run = [&](const auto& batch) { return by_sequence(apply(layer, batch)); };
  const Subject subject{fill(layer), run, run};
  CAPTURE(name);
  CHECK_EQ(counterexample([&](const Ints& lengths) { return violation(subject, lengths); }), "");
}

template <class Layer>
void check(const std::string& name, Layer layer) {
  check(name, std::move(layer), [](const Layer& f, const auto& x) { return f(x); });
}

template <class F>
void check_function(const std::string& name, const F& f) {
  check(name, nn::Identity(), [&](const auto&, const auto& x) { return f(x); });
}

/// `loss(input, target, reduction)`: each cell's loss is its own, and the sum takes in no padding.
template <class Target, class Loss>
void check_loss(const std::string& name, const Target& target_of, const Loss& loss) {
  check_function(name, [&](const auto& x) {
    const auto target = x.map([&](const Tensor& rows) { return target_of(rows.detach()); });
    const Tensor cells = loss(x, target, nn::Reduction::None);
    require(difference(loss(x, target, nn::Reduction::Sum), sum(cells)).empty(),
            "the sum is not that of the cells");
    require(isfinite(loss(x, target, nn::Reduction::Mean)).template item<bool>(),
            "the mean is not finite");
    return x.with_data(cells);
  });
}

const auto outputs = [](const auto& rnn, const auto& x) { return rnn(x).output; };
const auto last_hidden = [](const auto& rnn, const auto& x) { return rnn(x).last_hidden(); };
Tensor classes(const Tensor& rows) { return argmax(rows, 1); }

}  // namespace

TEST_CASE("padding never leaks through a layer") {
  check("Linear", nn::Linear(width, 3));
  check("Dropout", nn::Dropout(0.5));
  check("ReLU", nn::ReLU());
  check("Tanh", nn::Tanh());
  check("Sigmoid", nn::Sigmoid());
  check("SiLU", nn::SiLU());
  check("LeakyReLU", nn::LeakyReLU({.negative_slope = 0.1}));
  check("GELU", nn::GELU());
  check("Softplus", nn::Softplus());
  check("Softmax", nn::Softmax());
  check("LogSoftmax", nn::LogSoftmax());
  check("LastTimeStep", nn::LastTimeStep());
  check("Embedding", nn::Embedding(width, 3),
        [](const auto& embed, const auto& x) { return embed(x.map(classes)); });
  check("RNN", nn::RNN(width, 3, {.num_layers = 2, .bidirectional = true}), outputs);
  check("GRU", nn::GRU(width, 3, {.bidirectional = true}), outputs);
  check("LSTM", nn::LSTM(width, 3, {.num_layers = 2, .bidirectional = true, .proj_size = 2}),
        outputs);
  check("GRU state", nn::GRU(width, 3), last_hidden);
  check("LSTM state", nn::LSTM(width, 3, {.bidirectional = true}), last_hidden);
  check("Sequential", nn::Sequential{nn::LSTM(width, 3), nn::LastTimeStep(), nn::Linear(3, 2)});
}

TEST_CASE("padding never leaks through a loss") {
  check_loss("cross_entropy", classes, [](auto x, auto y, auto r) {
    return nn::cross_entropy(x, y, {.reduction = r, .label_smoothing = 0.1});
  });
  check_loss("nll_loss", classes, [](auto x, auto y, auto r) {
    return nn::nll_loss(x, y, {.weight = wave({width}) + 2, .reduction = r});
  });
}
