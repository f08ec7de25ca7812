#include "support.hpp"

namespace {

Tensor kept(int64_t queries, int64_t keys) {
  return (wave({queries, keys}, 3) <= 0.3) | (arange(keys) == 0);
}

/// As tests/reference/layers.py runs it.
template <class Make, class Call>
void check_reference(const std::string& name, const Make& make, const Call& call) {
  static const TensorDict expected = reference("layers");
  CAPTURE(name);
  for (const DType dtype : {f32, f64}) {
    auto module = make();
    Tensors inputs{leaf({2, 5, 4}, 20, dtype), leaf({2, 3, 4}, 21, dtype)};
    for (const Tensor& parameter : fill(module, dtype)) inputs.push_back(parameter);
    const TensorList outputs = call(module, inputs[0], inputs[1]);
    CHECK_CLOSE(values_and_gradients(outputs, inputs), expected.at(name), tolerance(dtype));

    std::string keys;
    for (const auto& [key, tensor] : module.state_dict()) keys += (keys.empty() ? "" : " ") + key;
    const Ints bytes = ints(expected.at(name + "/keys"));
    CHECK(keys == std::string(bytes.begin(), bytes.end()));
  }
}

auto attention(nn::MultiheadAttentionOptions options = {}) {
  options.batch_first = true;
  return [=] { return nn::MultiheadAttention(4, 2, options); };
}

template <class Stack>
auto transformer(nn::TransformerOptions options = {}) {
  options.dim_feedforward = 6;
  options.dropout = 0;
  options.batch_first = true;
  return [=] {
    Stack stack(4, 2, 2, options);
    if (std::same_as<Stack, nn::TransformerEncoder>) stack.norm.emplace(4);
    return stack;
  };
}

template <class X>
Tensors both(const nn::AttentionResult<X>& result) {
  return {result.output, result.weights};
}

using Input = const Tensor&;
const auto nothing = [] { return nn::Identity(); };
const auto plain = [](auto& m, Input x, Input) { return m(x); };

}  // namespace

TEST_CASE("attention matches PyTorch") {
  using nn::scaled_dot_product_attention;
  check_reference("dot product", nothing, [](auto&, Input x, Input y) {
    return scaled_dot_product_attention(x, y, slice(y, 2, 0, 3), {.scale = 0.7});
  });
  check_reference("dot product causal", nothing, [](auto&, Input x, Input y) {
    return scaled_dot_product_attention(unsqueeze(x, 1), y, y, {.is_causal = true});
  });
  check_reference("dot product mask", nothing, [](auto&, Input x, Input y) {
    return scaled_dot_product_attention(x, y, y, {kept(5, 3)});
  });
  check_reference("dot product bias", nothing, [](auto&, Input x, Input y) {
    return scaled_dot_product_attention(x, y, y, {.bias = slice(x, 2, 0, 3)});
  });
  check_reference("self", attention(),
                  [](auto& m, Input x, Input) { return m(x, {.is_causal = true}); });
  check_reference("cross", attention(), [](auto& m, Input x, Input y) {
    return both(m.with_weights(x, y, y, {kept(5, 3)}));
  });
  check_reference("mask by head", attention({.bias = false}), [](auto& m, Input x, Input y) {
    return both(m.with_weights(x, y, y, {reshape(kept(20, 3), {4, 5, 3}), false}));
  });
  check_reference("kdim", attention({.kdim = 3, .vdim = 2}), [](auto& m, Input x, Input y) {
    return m(x, slice(y, 2, 0, 3), slice(y, 2, 2));
  });
}

TEST_CASE("Transformers match PyTorch") {
  using Encoder = nn::TransformerEncoder;
  using Decoder = nn::TransformerDecoder;
  check_reference("encoder", transformer<Encoder>(),
                  [](auto& m, Input x, Input) { return m(x, {kept(5, 5)}); });
  check_reference("encoder first",
                  transformer<Encoder>({.activation = nn::Activation::GELU,
                                        .layer_norm_eps = 0.1,
                                        .norm_first = true,
                                        .bias = false}),
                  [](auto& m, Input x, Input) { return m(x, {.is_causal = true}); });
  check_reference("decoder", transformer<Decoder>(), [](auto& m, Input x, Input y) {
    return m(x, y, {.memory_mask = kept(5, 3), .tgt_is_causal = true});
  });
  check_reference("decoder first", transformer<Decoder>({.norm_first = true}),
                  [](auto& m, Input x, Input y) { return m(x, y); });
  const Encoder stack(4, 2, 2);
  CHECK(!equal(stack.layers[0].linear1.weight, stack.layers[1].linear1.weight));
}

TEST_CASE("normalisation and convolution match PyTorch") {
  const auto twice_then_eval = [](auto& m, Input x, Input y) {
    const Tensors trained{m(x), m(y)};
    m.eval();
    return Tensors{trained[0], trained[1], m(x)};
  };
  check_reference("LayerNorm", [] { return nn::LayerNorm({5, 4}); }, plain);
  check_reference("LayerNorm plain", [] { return nn::LayerNorm(4, {0.1, false}); }, plain);
  check_reference("RMSNorm", [] { return nn::RMSNorm({4}); }, plain);
  check_reference("BatchNorm", [] { return nn::BatchNorm1d(4); }, twice_then_eval);
  check_reference(
      "BatchNorm cumulative",
      [] { return nn::BatchNorm1d(4, {.momentum = std::nullopt, .affine = false}); },
      twice_then_eval);
  check_reference("Conv1d", [] { return nn::Conv1d(4, 3, 2, {.batch_first = true}); }, plain);
  check_reference(
      "Conv1d same",
      [] {
        return nn::Conv1d(4, 3, 4,
                          {.padding = nn::Padding::Same, .bias = false, .batch_first = true});
      },
      plain);
  check_reference(
      "Conv1d strided", [] { return nn::Conv1d(4, 6, 3, {2, 3, 2, 2, true, true}); }, plain);
}

TEST_CASE("batch statistics come from real tokens only") {
  const nn::BatchNorm norm(1, {.momentum = 1});
  norm(nn::pad_sequence({tensor({{2.0}, {4.0}, {6.0}}), tensor({{8.0}})},
                        {.padding_value = test::nan}));
  CHECK_CLOSE(norm.running_mean, tensor({5}));
  CHECK(norm(zeros({0, 1})).numel() == 0);
  CHECK_CLOSE(norm.running_var, tensor({20.0 / 3}));
  CHECK_REFUSED("more than one", norm(ones({1, 1})));
}

TEST_CASE("a convolution gives each sequence its own length") {
  const auto x = nn::pack_rows(tensor({{1.0}, {2.0}, {3.0}, {4.0}}), {3, 0, 1});
  CHECK(nn::Conv1d(1, 1, 2)(x).lengths() == Ints{2, 0, 0});
  const nn::Conv1d causal(1, 1, 2, {.padding = nn::Padding::Causal, .bias = false});
  nn::init::ones_(causal.weight);
  CHECK(ints(nn::unpack_rows(causal(x))) == Ints{1, 3, 5, 4});
  CHECK_REFUSED("2 channels", nn::Conv1d(2, 1, 2)(x));
}

TEST_CASE("positions count from the first real token") {
  const auto x = nn::pad_sequence({zeros({2, 3}), zeros({1, 3})}, {true, 0, nn::Side::Left});
  CHECK_CLOSE(nn::SinusoidalPositions()(x).data(),
              tensor({{{0.0, 1.0, 0.0}, {0.841471, 0.540302, 0.002154}},
                      {{0.0, 0.0, 0.0}, {0.0, 1.0, 0.0}}}),
              1e-6);
  CHECK_REFUSED("longer than max_length 1", nn::LearnedPositions(1, 3)(x));
}

TEST_CASE("pretrained embeddings are frozen copies, and lists name their members") {
  nn::ModuleList<nn::Embedding> list;
  list.push_back(nn::Embedding::from_pretrained(eye(2)));
  list.push_back(nn::Embedding::from_pretrained(eye(2), {.freeze = false, .padding_idx = 1}));
  CHECK(!list[0](tensor({1})).requires_grad());
  CHECK(list[1](tensor({1})).requires_grad());
  CHECK_CLOSE(list.state_dict().at("1.weight"), eye(2));
}

TEST_CASE("MinGRU matches a loop in PyTorch") {
  check_reference(
      "MinGRU", [] { return nn::MinGRU(4, 3, {.batch_first = true}); },
      [](auto& m, Input x, Input y) {
        const auto [output, state] = m(x, unsqueeze(select(y, 2, 0), 0));
        return Tensors{output, state};
      });
}

TEST_CASE("pooling over windows and transposed convolution match PyTorch") {
  const auto each = [](auto& m, Input x, Input y) { return Tensors{m(x), m(y)}; };
  const auto maxima = [](int64_t size, nn::MaxPool1dOptions options) {
    options.batch_first = true;
    return [=] { return nn::MaxPool1d(size, options); };
  };
  const auto means = [](int64_t size, nn::AvgPool1dOptions options) {
    options.batch_first = true;
    return [=] { return nn::AvgPool1d(size, options); };
  };
  const auto transposed = [](int64_t channels, int64_t size, nn::ConvTranspose1dOptions options) {
    options.batch_first = true;
    return [=] { return nn::ConvTranspose1d(4, channels, size, options); };
  };
  check_reference("MaxPool1d", maxima(2, {}), each);
  check_reference("MaxPool1d ceil", maxima(3, {2, 1, 2, true}), each);
  check_reference("AvgPool1d", means(2, {.padding = 1, .ceil_mode = true}), each);
  check_reference("AvgPool1d ceil", means(4, {2, 1, true}), each);
  check_reference("AvgPool1d real", means(3, {1, 1, false, false}), each);
  check_reference("ConvTranspose1d", transposed(3, 2, {.bias = false}), plain);
  check_reference("ConvTranspose1d strided", transposed(6, 3, {3, 2, 1, 2, true, 2}), plain);

  const nn::PackedSequence x(ones({8, 4}), {2, 0, 6});
  CHECK(nn::MaxPool1d(3)(x).lengths() == Ints{0, 0, 2});
  CHECK(nn::ConvTranspose1d(4, 1, 3, {.stride = 2})(x).lengths() == Ints{5, 0, 13});
  CHECK_REFUSED("padding must be from 0 to 1", nn::MaxPool1d(3, {.padding = 2}));
  CHECK_REFUSED("stride", nn::AvgPool1d(3, {.stride = 0}));
  CHECK_REFUSED("floats", nn::MaxPool1d(2)(arange(4)));
  CHECK_REFUSED("output_padding", nn::ConvTranspose1d(4, 1, 3, {.output_padding = 1}));
  CHECK_REFUSED("3 channels", nn::ConvTranspose1d(3, 1, 3)(x));
}
