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
  /// Random draws and batch statistics depend on the other sequences, though never on the padding.
  bool depends_on_batch = false;
};

std::string violation(const Subject& subject, const Ints& lengths) {
  Tensors xs;
  Tensors alone;
  for (const int64_t length : lengths) {
    xs.push_back(leaf({length, width}, std::ssize(xs)));
    if (!subject.depends_on_batch)
      alone.push_back(subject.packed(nn::pack_sequence({xs.back()}))[0]);
  }
  if (subject.depends_on_batch) {
    xs.push_back(leaf({2, width}, std::ssize(xs)));  // statistics need more than one token
    alone = subject.packed(nn::pack_sequence(xs));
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
  const auto run = [&](const auto& batch) {
    const GeneratorScope same_draws(Generator(1));
    return by_sequence(apply(layer, batch));
  };
  Subject subject{fill(layer), run, run};
  const auto property = [&](const Ints& lengths) { return violation(subject, lengths); };
  CAPTURE(name);
  layer.eval();
  CHECK_EQ(counterexample(property), "");
  if (std::same_as<Layer, nn::Identity>) return;  // stands for a function, which has no mode

  layer.train();
  const uint64_t draws_before = current_generator().reserve(0);
  apply(layer, nn::pack_sequence({leaf({4, width})}));
  subject.depends_on_batch =
      current_generator().reserve(0) != draws_before || std::same_as<Layer, nn::BatchNorm>;
  CHECK_EQ(counterexample(property, subject.depends_on_batch ? 15 : 5), "");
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
Tensor shares(const Tensor& rows) { return softmax(cos(3 * rows), 1); }

/// Other sequences, of half the lengths.
nn::PackedSequence halved(const nn::AnyInput& x) {
  Tensors halves = nn::unpack_sequence(nn::to_packed(x));
  for (Tensor& half : halves) half = slice(half, 0, 1, INT64_MAX, 2);
  return nn::pack_sequence(halves);
}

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
  check("LSTM with dropout",
        nn::LSTM(width, 3, {.num_layers = 2, .dropout = 0.3, .recurrent_dropout = 0.3}), outputs);
  check("GRU state", nn::GRU(width, 3), last_hidden);
  check("LSTM state", nn::LSTM(width, 3, {.bidirectional = true}), last_hidden);
  check("Sequential", nn::Sequential{nn::LSTM(width, 3), nn::LastTimeStep(), nn::Linear(3, 2)});
  check("LSTM cells", nn::LSTM(width, 3, {.bidirectional = true}),
        [](const auto& f, const auto& x) { return f.with_cells(x).cells; });
  check("LayerNormLSTM", nn::LayerNormLSTM(width, 3, {.bidirectional = true}), outputs);
  check("MinGRU", nn::MinGRU(width, 3), outputs);
  check("MaxPool1d", nn::MaxPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true}));
  check("AvgPool1d", nn::AvgPool1d(3, {.stride = 2, .padding = 1, .count_include_pad = false}));
  check("ConvTranspose1d",
        nn::ConvTranspose1d(width, 2, 3, {.stride = 2, .padding = 2, .groups = 2}));
  check("LayerNorm", nn::LayerNorm(width));
  check("RMSNorm", nn::RMSNorm(width));
  check("BatchNorm", nn::BatchNorm(width));
  check("Conv1d", nn::Conv1d(width, 2, 3, {.stride = 2, .padding = 1, .dilation = 2}));
  check("Conv1d same", nn::Conv1d(width, 2, 4, {.padding = nn::Padding::Same, .groups = 2}));
  check("SinusoidalPositions", nn::SinusoidalPositions());
  check("LearnedPositions", nn::LearnedPositions(8, width));
  check("RotaryPositions", nn::RotaryPositions());
  check("AttentionPool", nn::AttentionPool(width));
  check("MultiheadAttention", nn::MultiheadAttention(width, 2));
  check("attention with dropout", nn::MultiheadAttention(width, 2, {.dropout = 0.3}));
  check("grouped, rotary and windowed attention",
        nn::MultiheadAttention(width, 2, {.num_kv_heads = 1, .rope_theta = 10, .window = 2}));
  check("cached, gated and with RMSNorm",
        nn::TransformerEncoderLayer(width, 2,
                                    {.dim_feedforward = 6, .norm = nn::Norm::RMS, .gated = true}),
        [](const auto& f, const auto& x) { return f(x, f(x, nn::KeyValueCache()).state).output; });
  check("with_weights", nn::MultiheadAttention(width, 2),
        [](const auto& f, const auto& x) { return f.with_weights(x).output; });
  check("encoder layer", nn::TransformerEncoderLayer(width, 2, {6}));
  check("encoder", nn::TransformerEncoder(width, 2, 2, {6}),
        [](const auto& f, const auto& x) { return f(x, {.is_causal = true}); });
  check("decoder layer", nn::TransformerDecoderLayer(width, 2, {6}),
        [](const auto& f, const auto& x) { return f(x, x); });
  check("decoder", nn::TransformerDecoder(width, 2, 1, {6}),
        [](const auto& f, const auto& x) { return f(x, halved(x), {.tgt_is_causal = true}); });
}

TEST_CASE("padding never leaks through an op along time") {
  check_function("attention", [](const auto& x) {
    return nn::scaled_dot_product_attention(x, halved(x), halved(x));
  });
  check_function("first_step", [](const auto& x) { return nn::first_step(x); });
  check_function("sum_pool", [](const auto& x) { return nn::sum_pool(x); });
  check_function("max_pool", [](const auto& x) { return nn::max_pool(x); });
  check_function("spread", [](const auto& x) { return nn::spread(nn::mean_pool(x), x); });
  check_function("reverse", [](const auto& x) { return nn::cat_features(x, x + nn::reverse(x)); });
  check_function("softmax_over_time", [](const auto& x) { return nn::softmax_over_time(x); });
  check("scan", nn::GRUCell(width, width), [](const auto& f, const auto& x) {
    return nn::scan(f, x, nn::first_step(x), {.reverse = true}).output;
  });
}

TEST_CASE("padding never leaks through a loss") {
  check_loss("cross_entropy", classes, [](auto x, auto y, auto r) {
    return nn::cross_entropy(x, y, {.reduction = r, .label_smoothing = 0.1});
  });
  check_loss("nll_loss", classes, [](auto x, auto y, auto r) {
    return nn::nll_loss(x, y, {.weight = wave({width}) + 2, .reduction = r});
  });
  check_loss("soft cross_entropy", shares,
             [](auto x, auto y, auto r) { return nn::cross_entropy(x, y, {.reduction = r}); });
  check_loss("mse_loss", shares, [](auto x, auto y, auto r) { return nn::mse_loss(x, y, {r}); });
  check_loss("l1_loss", shares, [](auto x, auto y, auto r) { return nn::l1_loss(x, y, {r}); });
  check_loss("huber_loss", shares,
             [](auto x, auto y, auto r) { return nn::huber_loss(x, y, {r}); });
  check_loss("smooth_l1_loss", shares,
             [](auto x, auto y, auto r) { return nn::smooth_l1_loss(x, y, {r}); });
  check_loss("kl_div", shares, [](auto x, auto y, auto r) { return nn::kl_div(x, y, {r}); });
  check_loss("BCE", shares, [](auto x, auto y, auto r) {
    return nn::BCEWithLogitsLoss({{}, r, wave({width}) + 2})(x, y);
  });
  check_function("ctc_loss", [](const auto& x) {
    return nn::ctc_loss(x, halved(x).map([](const Tensor& t) { return maximum(classes(t), 1); }),
                        {0, nn::Reduction::None});
  });
  check("CRF", nn::CRF(width),
        [](const auto& f, const auto& x) { return f(x, x.map(classes), {nn::Reduction::None}); });
  check("Viterbi", nn::CRF(width),
        [](const auto& f, const auto& x) { return nn::cat_features(x, f.decode(x)); });
}
