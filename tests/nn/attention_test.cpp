#include "fused/attention.hpp"

#include "fused/normalize.hpp"
#include "support.hpp"

using nn::scaled_dot_product_attention;

TEST_CASE("a mask keeps where it is true, and what it hides is never read") {
  const Tensor q = zeros({1, 1}).requires_grad_();
  const Tensor y = scaled_dot_product_attention(
      q, tensor({{0.0}, {test::nan}}), tensor({{10.0}, {test::nan}}), {tensor({true, false})});
  CHECK_CLOSE(values_and_gradients({y}, {q}), tensor({10, 0}));
  CHECK_CLOSE(
      scaled_dot_product_attention(q, zeros({2, 1}), tensor({{10.0}, {20.0}}), {tensor({1, 0})}),
      tensor({{10}}));
  CHECK_REFUSED(".bias", scaled_dot_product_attention(q, q, q, {zeros({1, 1})}));
}

TEST_CASE("a query that sees no key attends to nothing") {
  nn::MultiheadAttention attention(1, 1, {.bias = false, .batch_first = true});
  for (const Tensor& parameter : attention.parameters()) nn::init::ones_(parameter);
  const Tensor y =
      attention(tensor({{{1.0}, {2.0}}, {{3.0}, {4.0}}}), {tensor({{{true}}, {{false}}})});
  CHECK_CLOSE(flatten(y), tensor({1.73106, 1.8808, 0.0, 0.0}), 1e-5);
  CHECK(all(isfinite(values_and_gradients({y}, attention.parameters()))).item<bool>());
}

TEST_CASE("causal attention stays within each packed sequence") {
  const auto values = nn::pack_rows(tensor({{10.0}, {20.0}, {90.0}}), {2, 1});
  const auto equal = values.map(zeros_like);
  CHECK(ints(nn::unpack_rows(scaled_dot_product_attention(
            equal, equal, values, {.is_causal = true}))) == Ints{10, 15, 90});
  CHECK_REFUSED("2 sequences of queries, but 1",
                scaled_dot_product_attention(equal, zeros({2, 1}), zeros({2, 1})));
  CHECK_REFUSED("does not broadcast",
                scaled_dot_product_attention(equal, equal, equal, {ones({3, 3}, DType::Bool)}));
}

TEST_CASE("masks and weights follow a padded batch's columns") {
  nn::MultiheadAttention attention(2, 1);
  fill(attention);
  const auto x =
      nn::pad_sequence({wave({3, 2}), wave({1, 2}, 1)}, {true, test::nan, nn::Side::Left});
  const Tensor mask = unsqueeze(x.mask(), 1);
  CHECK_CLOSE(attention(x, {mask}).data(), attention(x).data());
  const auto [output, weights] = attention.with_weights(x);
  CHECK_CLOSE(output.data(), attention(x).data());
  CHECK_CLOSE(weights[1], tensor({{0, 0, 0}, {0, 0, 0}, {0, 0, 1}}));
}

TEST_CASE("fused attention equals its twin, on any number of threads") {
  const auto side = [](const Ints& lengths, int64_t tokens) {
    return SequenceRows{ints(flip(arange(tokens), 0)), lengths, {0, 1, 0, 2}, 70};
  };
  const auto compare = [&] {
    for (const DType dtype : {f32, f64}) {
      Tensors t{leaf({61, 2, 5}, 0, dtype), leaf({73, 2, 5}, 1, dtype), leaf({73, 2, 3}, 2, dtype)};
      for (const bool extras : {false, true}) {
        AttentionInputs inputs{t[0], t[1], t[2]};
        AttentionPlan plan{side({53, 0, 3, 5}, 61), side({67, 2, 0, 4}, 73), 0.4};
        if (extras) {
          t.push_back(leaf({2, 1, 70}, 4, dtype));
          inputs = {t[0], t[1], t[2], wave({4, 1, 70, 70}) > -0.5, t[3], wave({73}, 5) > -0.8};
          plan = {plan.queries, plan.keys, 0.4, true, 0.3, Generator(5)};
        }
        CHECK_CLOSE(values_and_gradients({attention_rows(inputs, plan)}, t),
                    values_and_gradients({composed::attention_rows(inputs, plan).output}, t),
                    tolerance(dtype));
      }
    }
  };
  on_every_simd_target(compare);
  with_threads(3, compare);
}

TEST_CASE("masks, keep and a trainable bias broadcast over any leading dims") {
  const Tensors qkv{leaf({2, 3, 2, 4, 2}), leaf({2, 3, 1, 5, 2}, 1), leaf({3, 1, 5, 3}, 2)};
  const Tensor keep = reshape(arange(10) != 6, {2, 1, 1, 5});
  for (const Dims& shape :
       {Dims{5}, Dims{4, 5}, Dims{2, 1, 1, 1, 5}, Dims{3, 1, 4, 5}, Dims{2, 1, 2, 4, 1}}) {
    Tensors t = qkv;
    t.push_back(leaf(shape, 3));
    const Tensor mask = (wave(shape, 4) > -0.3) | (arange(5) == 0);
    const auto fused = [&] {
      return scaled_dot_product_attention(
          t[0], t[1], t[2], {.attn_mask = mask, .scale = 0.7, .bias = t[3], .keep = keep});
    };
    const Tensor scores = 0.7 * matmul(t[0], transpose(t[1], -1, -2)) + t[3];
    const Tensor plain = matmul(softmax(where(mask & unsqueeze(keep, -2), scores, -inf), -1), t[2]);
    const Tensor expected = values_and_gradients({plain}, t);
    CHECK_CLOSE(values_and_gradients({fused()}, t), expected);
    // Recording the backward pass takes the twin.
    CHECK_CLOSE(flat(grad(mixture({fused()}), t, {.create_graph = true})),
                flat(grad(mixture({fused()}), t)));
  }
}

TEST_CASE("a query that a mask and keep blind between them may hold NaN") {
  const Tensors t{tensor({{1.0}, {test::nan}}).requires_grad_(),
                  tensor({{1.0}, {test::nan}}).requires_grad_()};
  for (const bool twin : {false, true}) {
    const Tensor y = scaled_dot_product_attention(
        t[0], t[1], t[1], {.attn_mask = eye(2, DType::Bool), .keep = tensor({true, false})});
    CHECK_CLOSE(cat({flatten(y), flat(grad(sum(y), t, {.create_graph = twin}))}),
                tensor({1, 0, 0, 0, 1, 0}));
  }
}

TEST_CASE("attention holds no copy of a mask or a bias") {
  const Tensor x = leaf({2, 2, 100, 1});
  const Tensor mask = tril(ones({100, 100}, DType::Bool));
  const auto held = [](const std::function<Tensor()>& f) {
    const int64_t before = memory_in_use();
    const Tensor y = f();
    return memory_in_use() - before;
  };
  const auto bare = [&](const nn::ScaledDotProductOptions& options) {
    return held([&] { return scaled_dot_product_attention(x, x, x, options); });
  };
  for (const Tensor& given : {mask, expand(mask, {2, 2, 100, 100})})
    CHECK(bare({given}) == bare({}));
  CHECK(bare({.bias = wave({2, 1, 1, 100})}) == bare({}));

  nn::MultiheadAttention attention(1, 1);
  const auto words = nn::pack_rows(wave({103, 1}, 0, f32), {100, 1, 1, 1});
  const Tensor keep = arange(103) != 7;
  CHECK(held([&] { return attention(words, {.attn_mask = mask, .keep = keep}).data(); }) ==
        held([&] { return attention(words, {.keep = keep}).data(); }));
}

TEST_CASE("attention's errors name the call and the shapes that it was given") {
  const Tensor q = zeros({1, 4, 3, 8});
  const Tensor k = zeros({1, 2, 5, 8});
  CHECK_REFUSED("scaled_dot_product_attention: got query [1, 4, 3, 8], key [1, 2, 5, 8]",
                scaled_dot_product_attention(q, k, k));
  CHECK_REFUSED("agree in features", scaled_dot_product_attention(q, zeros({3, 7}), q));
  CHECK_REFUSED("as many keys as values", scaled_dot_product_attention(q, q, zeros({2, 8})));
  const Tensor odd = ones({7}, DType::Bool);
  CHECK_REFUSED("attn_mask of shape [7]", scaled_dot_product_attention(q, q, q, {odd}));
  CHECK_REFUSED("keep of shape [7]", scaled_dot_product_attention(q, q, q, {.keep = odd}));
  CHECK_REFUSED("bias of shape [7]", scaled_dot_product_attention(q, q, q, {.bias = zeros({7})}));

  const nn::MultiheadAttention attention(8, 2);
  CHECK_REFUSED("MultiheadAttention: a mask or bias of shape",
                attention(zeros({3, 8}), {.attn_mask = odd, .keep = ones({3}, DType::Bool)}));
  CHECK_REFUSED("MultiheadAttention: the query is Float64", attention(wave({3, 8})));
  const nn::TransformerEncoderLayer layer(8, 2, {.dim_feedforward = 1, .norm_first = true});
  CHECK_REFUSED("TransformerEncoderLayer: expected each query to be 8", layer(zeros({3, 7})));
}

TEST_CASE("fused normalisation equals its twin") {
  on_every_simd_target([] {
    const Tensors t{leaf({3, 19}), leaf({19}, 1), leaf({19}, 2)};
    for (const NormalizeRule rule : {NormalizeRule{true, 1e-5}, NormalizeRule{false, 0.1}}) {
      CHECK_CLOSE(values_and_gradients({normalize_rows(t[0], t[1], t[2], rule)}, t),
                  values_and_gradients({composed::normalize_rows(t[0], t[1], t[2], rule)}, t));
    }
  });
}

TEST_CASE("a Transformer has second derivatives, and keeps memory linear in length") {
  nn::TransformerEncoder encoder(
      4, 2, 1, {.dim_feedforward = 3, .dropout = 0.2, .activation = nn::Activation::GELU});
  fill(encoder);
  const TensorFunction f = [&](const Tensors& t) {
    const GeneratorScope same_draws{Generator(1)};
    return encoder(nn::pack_rows(t[0], {2, 0, 1}), {.is_causal = true}).data();
  };
  CHECK(gradcheck(f, {leaf({3, 4})}));
  CHECK(gradgradcheck(f, {leaf({3, 4})}));

  const auto held = [&](int64_t steps) {
    const int64_t before = memory_in_use();
    const Tensor y = encoder(wave({steps, 4}));
    return memory_in_use() - before;
  };
  CHECK(held(200) <= 10 * held(20));
}

TEST_CASE("tokens that keep leaves out are as good as padding") {
  const auto batch =
      nn::pad_sequence({wave({2, 4}), wave({1, 4}, 1)}, {true, test::nan, nn::Side::Left});
  const Tensor x = batch.data();
  const Tensor keep = batch.mask();
  const auto real = [&](const Tensor& y) {
    return nn::pack_padded_sequence(batch.with_data(y)).data();
  };
  nn::TransformerEncoder encoder(4, 2, 2,
                                 {.dim_feedforward = 3, .dropout = 0, .batch_first = true});
  const Tensors weights = fill(encoder);
  CHECK_CLOSE(values_and_gradients({real(encoder(x, {.keep = keep}))}, weights),
              values_and_gradients({real(encoder(batch).data())}, weights));

  const nn::MultiheadAttention& attention = encoder.layers[0].self_attn;
  const Tensor q = wave({2, 3, 4});
  const Tensor expected = values_and_gradients({attention(q, batch, batch)}, weights);
  CHECK_CLOSE(values_and_gradients({attention(q, x, x, {.keep = keep})}, weights), expected);
  CHECK_CLOSE(values_and_gradients({attention(q, x, x, {unsqueeze(keep, 1)})}, weights), expected);
  CHECK_CLOSE(real(scaled_dot_product_attention(x, x, x, {.keep = keep})),
              real(scaled_dot_product_attention(batch, batch, batch).data()));
  for (const auto pool : {nn::first_step, nn::mean_pool, nn::max_pool})
    CHECK_CLOSE(pool(x, {true, keep}), pool(batch, {}));
  CHECK_CLOSE(nn::attention_pool(x, x, {true, keep}), nn::attention_pool(batch, batch));
  CHECK_CLOSE(nn::mse_loss(nn::pack_padded_sequence(batch), batch, {.keep = keep}), tensor(0));
  CHECK_REFUSED("laid out like the tokens", nn::sum_pool(x, {.keep = tensor({true})}));
}

TEST_CASE("keep and a mask of keys cost nothing for the padding that a batch would have") {
  // Padded, the flags alone would take 90 GB.
  constexpr int64_t count = 300'000;
  Ints lengths(count + 1, 1);
  lengths[0] = count;
  const auto x = nn::pack_rows(unsqueeze(arange(2 * count, f64), 1), lengths);
  const auto equal = x.map(zeros_like);
  const Tensor keep = flatten(x.data()) != 1;
  const Tensor mask = arange(count) != 3;
  const Tensor y = flatten(nn::unpack_rows(scaled_dot_product_attention(
      equal, equal, x, {.attn_mask = mask, .keep = keep, .window = 2})));
  CHECK_CLOSE(slice(y, 0, 0, 6), tensor({0.0, 1.0, 2.0, 3.0, 4.5, 5.0}));
  CHECK_CLOSE(slice(y, 0, count, 2 * count), arange(count, 2 * count).to(f64));
}
