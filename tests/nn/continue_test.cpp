// Chunks equal the whole: a causal layer gives the same however its sequences are cut up.
#include "fused/attention.hpp"
#include "support.hpp"

namespace {

constexpr int64_t features = 8;

/// The layer's outputs for `xs`, fed in chunks of random lengths and of both kinds. Before the
/// third chunk the state is reversed and given a twin of its first sequence, whose output is last.
template <class Layer, class State>
Tensors in_chunks(const Layer& layer, State state, Tensors xs) {
  const GeneratorScope same_cuts(Generator(xs.size()));
  std::vector<Tensors> outputs(xs.size());
  for (int chunk = 0; chunk < 5; ++chunk) {
    if (chunk == 2) {
      Ints order = ints(flip(arange(std::ssize(xs)), 0));
      order.push_back(0);
      if constexpr (std::same_as<State, Tensor>) {
        state = nn::select(state, order);
      } else {
        state = state.select(order);
      }
      std::ranges::reverse(xs);
      std::ranges::reverse(outputs);
      xs.push_back(Tensor(xs.back()));
      outputs.push_back(Tensors(outputs.back()));
    }
    Tensors pieces;
    for (Tensor& rest : xs) {
      const auto length = static_cast<int64_t>(chunk == 4 ? 99 : current_generator().next() % 3);
      pieces.push_back(slice(rest, 0, 0, length));
      rest = slice(rest, 0, length);
    }
    const auto feed = [&](const auto& batch) {
      const auto [output, next] = layer(batch, state);
      state = next;
      return nn::unpack_sequence(nn::to_packed(output));
    };
    const Tensors ys = chunk % 2 == 0
                           ? feed(nn::pack_sequence(pieces))
                           : feed(nn::pad_sequence(pieces, {true, test::nan, nn::Side::Left}));
    for (size_t i = 0; i < ys.size(); ++i) outputs[i].push_back(ys[i]);
  }
  Tensors joined;
  for (const Tensors& parts : outputs) joined.push_back(cat(parts));
  return joined;
}

/// `whole(layer, batch)` is the plain call, and `start(layer, batch)` the first state.
template <class Layer, class Whole, class Start>
void check_continuing(const std::string& name, Layer layer, const Whole& whole,
                      const Start& start) {
  const Tensors parameters = fill(layer);
  layer.eval();
  const auto property = [&](const Ints& lengths) {
    Tensors xs;
    for (const int64_t length : lengths) xs.push_back(leaf({length, features}, std::ssize(xs)));
    const auto batch = nn::pack_sequence(xs);
    Tensors expected = nn::unpack_sequence(whole(layer, batch));
    std::ranges::reverse(expected);
    expected.push_back(Tensor(expected.back()));
    Tensors inputs = xs;
    inputs.insert(inputs.end(), parameters.begin(), parameters.end());
    const std::string failure =
        difference(values_and_gradients(in_chunks(layer, start(layer, batch), xs), inputs),
                   values_and_gradients(expected, inputs));
    const NoGrad guard;
    return failure + difference(flat(in_chunks(layer, start(layer, batch), xs)), flat(expected));
  };
  CAPTURE(name);
  CHECK_EQ(counterexample(property, 8), "");
}

template <class State, class Layer, class Whole>
void check_continuing(const std::string& name, Layer layer, const Whole& whole) {
  check_continuing(name, std::move(layer), whole, [](const auto&, const auto&) { return State{}; });
}

const auto call_plainly = [](const auto& f, const auto& x) { return f(x); };
const auto causal = [](const auto& f, const auto& x) { return f(x, {.is_causal = true}); };
const auto output_of = [](const auto& f, const auto& x) { return f(x).output; };

constexpr nn::TransformerOptions llama_like{.dim_feedforward = 24,
                                            .dropout = 0,
                                            .activation = nn::Activation::SiLU,
                                            .layer_norm_eps = 1e-6,
                                            .norm_first = true,
                                            .bias = false,
                                            .norm = nn::Norm::RMS,
                                            .gated = true,
                                            .num_kv_heads = 2,
                                            .rope_theta = 10'000,
                                            .final_norm = true};

/// The tensors of a LlamaForCausalLM that start with `prefix`, under Llama's names.
TensorDict from_transformers(const TensorDict& stored, const std::string& prefix) {
  const auto get = [&](const std::string& name) { return stored.at(prefix + name + ".weight"); };
  TensorDict own{{"embed_tokens.weight", get("model.embed_tokens")},
                 {"decoder.norm.weight", get("model.norm")},
                 {"lm_head.weight", get("lm_head")}};
  for (const std::string layer : {"layers.0.", "layers.1."}) {
    const auto part = [&](const char* name) { return get("model." + layer + name); };
    const std::string to = "decoder." + layer;
    own[to + "self_attn.in_proj_weight"] =
        cat({part("self_attn.q_proj"), part("self_attn.k_proj"), part("self_attn.v_proj")});
    own[to + "self_attn.out_proj.weight"] = part("self_attn.o_proj");
    own[to + "gate.weight"] = part("mlp.gate_proj");
    own[to + "linear1.weight"] = part("mlp.up_proj");
    own[to + "linear2.weight"] = part("mlp.down_proj");
    own[to + "norm1.weight"] = part("input_layernorm");
    own[to + "norm2.weight"] = part("post_attention_layernorm");
  }
  return own;
}

}  // namespace

TEST_CASE("ragged chunks equal the whole, for every causal layer") {
  using Cache = nn::KeyValueCache;
  check_continuing<Tensor>("RNN", nn::RNN(features, 3), output_of);
  check_continuing<Tensor>("GRU", nn::GRU(features, 3, {.num_layers = 2}), output_of);
  check_continuing<Tensor>("MinGRU", nn::MinGRU(features, 3), output_of);
  check_continuing<nn::LSTMState>("LSTM", nn::LSTM(features, 3, {.num_layers = 2, .proj_size = 2}),
                                  output_of);
  check_continuing<nn::LSTMState>("LayerNormLSTM", nn::LayerNormLSTM(features, 3), output_of);
  for (const int64_t size : {1, 3}) {
    check_continuing<nn::ConvState>(
        "Conv1d", nn::Conv1d(features, 2, size, {.padding = nn::Padding::Causal}), call_plainly);
    check_continuing<nn::ConvState>(
        "strided Conv1d", nn::Conv1d(features, 2, size, {size + 1, nn::Padding::Causal, 2, 2}),
        call_plainly);
  }
  check_continuing<nn::Offsets>("SinusoidalPositions", nn::SinusoidalPositions(), call_plainly);
  check_continuing<nn::Offsets>("LearnedPositions", nn::LearnedPositions(6, features),
                                call_plainly);
  check_continuing<nn::Offsets>("RotaryPositions", nn::RotaryPositions(), call_plainly);
  check_continuing<Cache>("MultiheadAttention", nn::MultiheadAttention(features, 2), causal);
  for (const int64_t window : {1, 3}) {
    check_continuing<Cache>(
        "window",
        nn::MultiheadAttention(features, 2,
                               {.num_kv_heads = 1, .rope_theta = 10, .window = window}),
        causal);
  }
  check_continuing<Cache>("encoder layer", nn::TransformerEncoderLayer(features, 2, {6}), causal);
  check_continuing<Cache>("encoder", nn::TransformerEncoder(features, 4, 2, llama_like), causal);

  const auto decode = [](const auto& f, const auto& x) {
    return f(x, nn::reverse(x), {.tgt_is_causal = true});
  };
  const auto remember = [](const auto& f, const auto& x) { return f.remember(nn::reverse(x)); };
  check_continuing("decoder layer", nn::TransformerDecoderLayer(features, 2, {6}), decode,
                   remember);
  check_continuing("decoder", nn::TransformerDecoder(features, 4, 2, llama_like), decode, remember);
}

TEST_CASE("a small Llama has the logits, gradients and greedy tokens of transformers") {
  const TensorDict stored = reference("llama");
  nn::LlamaForCausalLM llama({19, 16, 24, 2, 4, 2});
  llama.load_state_dict(from_transformers(stored, "weight."));
  auto ids =
      nn::pack_sequence({stored.at("prompt.0"), stored.at("prompt.1"), stored.at("prompt.2")});
  const Tensor logits = nn::unpack_rows(llama(ids));
  CHECK_CLOSE(logits, stored.at("logits"));

  nn::cross_entropy(logits, stored.at("targets")).backward();
  const TensorDict gradients = from_transformers(stored, "gradient.");
  for (const auto& [name, weight] : llama.named_parameters())
    CHECK_CLOSE(weight.grad(), gradients.at(name));

  const NoGrad guard;
  nn::KeyValueCache cache;
  for (const Tensor& expected : unbind(stored.at("greedy"), 1)) {
    const auto [hidden, next] = llama.decoder(llama.embed_tokens(ids), cache);
    cache = next;
    ids = nn::pack_rows(argmax(llama.lm_head(nn::last_step(hidden)), 1), {1, 1, 1});
    CHECK(ints(ids.data()) == ints(expected));
  }
}

TEST_CASE("a window and shared key heads equal a mask and repeated heads") {
  const Tensors t{leaf({2, 4, 110, 3}), leaf({2, 2, 90, 3}, 1), leaf({2, 2, 90, 5}, 2),
                  leaf({4, 110, 90}, 3)};
  const auto repeated = [](const Tensor& x) { return index_select(x, 1, tensor({0, 0, 1, 1})); };
  const auto batch = [](const Tensor& x) { return nn::pack_sequence(unbind(transpose(x, 1, 2))); };
  const Tensor near = abs(unsqueeze(arange(110), 1) - arange(90)) < 7;
  for (const bool is_causal : {false, true}) {
    const Tensor expected =
        values_and_gradients({nn::scaled_dot_product_attention(
                                 t[0], repeated(t[1]), repeated(t[2]),
                                 {.attn_mask = is_causal ? tril(near) : near, .bias = t[3]})},
                             t);
    const nn::ScaledDotProductOptions options{
        .is_causal = is_causal, .bias = unsqueeze(t[3], 0), .enable_gqa = true, .window = 7};
    CHECK_CLOSE(
        values_and_gradients({nn::scaled_dot_product_attention(t[0], t[1], t[2], options)}, t),
        expected);
    const auto y = nn::scaled_dot_product_attention(batch(t[0]), batch(t[1]), batch(t[2]), options);
    CHECK_CLOSE(values_and_gradients({transpose(stack(nn::unpack_sequence(y)), 1, 2)}, t),
                expected);
  }
  CHECK_REFUSED("enable_gqa", nn::scaled_dot_product_attention(t[0], t[1], t[2]));
  CHECK_REFUSED("enable_gqa",
                nn::scaled_dot_product_attention(batch(t[0]), batch(t[1]), batch(t[2])));
  CHECK_REFUSED("window must be positive",
                nn::scaled_dot_product_attention(t[0], t[0], t[0], {.window = 0}));
}

TEST_CASE("fused attention equals its twin with a window, shared heads and late queries") {
  const Tensors t{leaf({61, 4, 70}), leaf({100, 2, 70}, 1), leaf({100, 2, 19}, 2)};
  AttentionPlan plan{{ints(arange(61)), {60, 1}, {0, 0}, 60},
                     {ints(arange(100)), {70, 30}, {0, 0}, 70},
                     0.2,
                     true,
                     0.3};
  plan.window = 20;
  plan.queries_last = true;
  const AttentionInputs inputs{t[0], t[1], t[2]};
  const Tensor expected = values_and_gradients({composed::attention_rows(inputs, plan).output}, t);
  on_every_simd_target(
      [&] { CHECK_CLOSE(values_and_gradients({attention_rows(inputs, plan)}, t), expected); });
}

TEST_CASE("a cache shares what is old, and a window lets it go") {
  const NoGrad guard;
  const Tensor x = wave({200, 64}, 0, f32);
  const nn::MultiheadAttention full(64, 2);
  const nn::KeyValueCache first = full(x, nn::KeyValueCache()).state;
  const auto before = memory_in_use();
  const nn::KeyValueCache forked =
      full(nn::pack_rows(slice(x, 0, 0, 3), {1, 0, 2}), first.select({0, 0, 0})).state;
  CHECK(forked.offsets().steps == Ints{201, 200, 202});
  CHECK(memory_in_use() - before <= 3 * 2 * 64 * 4);

  const nn::MultiheadAttention local(64, 2, {.window = 4});
  nn::KeyValueCache cache;
  const auto start = memory_in_use();
  for (const Tensor& token : split(x, 1)) cache = local(token, cache).state;
  CHECK(memory_in_use() - start <= 4 * 2 * 64 * 4);
}

TEST_CASE("a cache takes a bias, detaches, has second derivatives, and works in batched") {
  nn::MultiheadAttention attention(4, 2, {.window = 3});
  fill(attention);
  const Tensor x = leaf({6, 4});
  const Tensor bias = leaf({6, 6}, 1);
  const auto last_two = [&](const Tensor& rows, bool detach = false) {
    const auto cache = attention(slice(rows, 0, 0, 4), nn::KeyValueCache()).state;
    return attention(slice(rows, 0, 4), detach ? cache.detach() : cache, {slice(bias, 0, 4)})
        .output;
  };
  const Tensor whole = slice(attention(x, {.is_causal = true, .bias = bias}), 0, 4);
  const auto slope = [&](const Tensor& y) {
    return grad(mixture({y}), {x, bias}, {.create_graph = true});
  };
  CHECK_CLOSE(values_and_gradients(slope(last_two(x)), {x, bias}),
              values_and_gradients(slope(whole), {x, bias}));
  CHECK_CLOSE(slice(slope(last_two(x, true))[0], 0, 0, 4), zeros({4, 4}));
  CHECK_CLOSE(values_and_gradients(batched(Tensors{x, x}, last_two), {x}),
              values_and_gradients({whole, whole}, {x}));

  const nn::MultiheadAttention cross(4, 2, {.kdim = 3, .vdim = 5, .num_kv_heads = 1});
  const Tensors t{wave({2, 4}, 0, f32), wave({6, 3}, 1, f32), wave({6, 5}, 2, f32)};
  CHECK_CLOSE(cross.recall(t[0], cross.remember(t[1], t[2])), cross(t[0], t[1], t[2]));
}

TEST_CASE("a state that does not fit is refused") {
  const Tensor x = zeros({3, 2, 4});
  const nn::MultiheadAttention attention(4, 2);
  const nn::KeyValueCache cache = attention(x, nn::KeyValueCache()).state;
  CHECK_REFUSED("holds 1 sequences, but the input has 2", attention(x, cache.select({1})));
  CHECK_REFUSED("index 2", cache.select({2}));
  CHECK_REFUSED("its own cache", nn::MultiheadAttention(4, 1)(x, cache));
  const nn::MultiheadAttention local(4, 2, {.window = 2});
  const nn::KeyValueCache trimmed = local(x, cache).state;
  CHECK_REFUSED("narrower window", attention(x, trimmed));
  CHECK_REFUSED("narrower window", nn::MultiheadAttention(4, 2, {.window = 6})(x, trimmed));
  CHECK_REFUSED("from 1 layers", nn::TransformerEncoder(4, 2, 2, {6})(x, cache));
  CHECK_REFUSED("remember(memory)", nn::TransformerDecoderLayer(4, 2, {6})(x, cache));
  CHECK_REFUSED("remember()", attention.recall(x, cache));
  CHECK_REFUSED("Padding::Causal", nn::Conv1d(4, 4, 3, {.batch_first = false})(x, {}));
  CHECK_REFUSED("max_length 4", nn::LearnedPositions(4, 4)(x, {{0, 2}}));
  CHECK_REFUSED("offset must be", nn::RotaryPositions()(x, {{0, -1}}));
  CHECK_REFUSED("among 3 key heads", nn::MultiheadAttention(4, 2, {.num_kv_heads = 3}));
}
