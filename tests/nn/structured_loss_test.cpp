#include "fused/crf.hpp"
#include "fused/ctc.hpp"
#include "support.hpp"

namespace {

/// Each path's score, with the first token's tag as the most significant digit of its index.
Tensor all_paths(const nn::CRF& crf, const Tensor& emissions) {
  Tensor scores = crf.start_transitions + emissions[0];
  for (int64_t t = 1; t < emissions.size(0); ++t)
    scores = unsqueeze(scores, -1) + crf.transitions + emissions[t];
  return flatten(scores + crf.end_transitions);
}

nn::CRF crf_with_all_scores(double score) {
  nn::CRF crf(2);
  for (const Tensor& parameter : crf.parameters()) parameter.detach().fill_(score);
  return crf;
}

/// The bytes that the result of `f` keeps alive.
int64_t held_by(const std::function<Tensor()>& f) {
  const int64_t before = memory_in_use();
  const Tensor result = f();
  return memory_in_use() - before;
}

}  // namespace

TEST_CASE("CTC gives the true gradient, and refuses an impossible target") {
  const Tensor log_probs = log(full({2, 2}, 0.5)).requires_grad_();
  const Tensor loss = nn::ctc_loss(log_probs, tensor({1}), {.reduction = nn::Reduction::Sum});
  CHECK_CLOSE(loss, tensor(0.287682), 1e-6);
  CHECK_CLOSE(grad(loss, log_probs)[0], tensor({{-1.0, -2.0}, {-1.0, -2.0}}) / 3, 1e-6);
  CHECK_REFUSED("row 0", nn::ctc_loss(log_probs, tensor({1, 1})));
  CHECK_CLOSE(values_and_gradients(
                  {nn::ctc_loss(log_probs, tensor({1, 1}), {.zero_infinity = true})}, {log_probs}),
              zeros({5}), 0);
  CHECK_REFUSED("is the blank", nn::ctc_loss(log_probs, tensor({0})));
  CHECK_REFUSED("1 sequences of frames, but 2", nn::ctc_loss(log_probs, tensor({{1}, {1}})));
}

TEST_CASE("CTC agrees with its twin and with finite differences") {
  const CtcTargets targets{ints(arange(12, 1, -1)), {6, 0, 2, 3}, {1, 1, 2, 2, 1}, {3, 0, 0, 2}, 0};
  const Tensor x = leaf({13, 3});
  CHECK_CLOSE(values_and_gradients({ctc_rows(x, targets).losses}, {x}),
              values_and_gradients({composed::ctc_rows(x, targets).losses}, {x}));
  const TensorFunction f = [&](const Tensors& t) { return ctc_rows(t[0], targets).losses; };
  CHECK(gradcheck(f, {x}));
  CHECK(gradgradcheck(f, {x}));
}

TEST_CASE("CTC agrees with its twin on every SIMD target, with threads, and on faint frames") {
  const Tensor labels = 1 + remainder(floor_divide(arange(30) * arange(30), 3), 4);
  const CtcTargets targets{ints(arange(130)), {70, 3, 57}, ints(labels), {17, 4, 9}, 0};
  for (const double scale : {1, 900}) {
    const Tensor x = (scale * (wave({130, 5}) - 1)).requires_grad_();
    const Tensor twin = values_and_gradients({composed::ctc_rows(x, targets).losses}, {x});
    const auto check = [&] {
      CHECK_CLOSE(values_and_gradients({ctc_rows(x, targets).losses}, {x}), twin);
    };
    on_every_simd_target(check);
    with_threads(3, check);
  }
}

TEST_CASE("greedy CTC decoding merges repeats, then drops blanks") {
  const Tensor frames = one_hot(tensor({1, 1, 0, 1, 2, 2, 0, 2})).to(f32);
  CHECK(nn::ctc_greedy_decode(nn::pack_rows(frames, {6, 0, 2})) ==
        std::vector<Ints>{{1, 1, 2}, {}, {2}});
}

TEST_CASE("a CRF on two tokens") {
  nn::CRF crf(2);
  crf.load_state_dict({{"start_transitions", zeros({2})},
                       {"end_transitions", zeros({2})},
                       {"transitions", tensor({{0.0, 1.0}, {0.0, 0.0}})}});
  CHECK_CLOSE(crf.log_partition(eye(2)), tensor(3.277978), 1e-6);
  CHECK_CLOSE(crf(eye(2), tensor({0, 1})), tensor(0.277978), 1e-6);
  CHECK(ints(crf.decode(eye(2))) == Ints{0, 1});
  CHECK_CLOSE(crf(stack({eye(2), eye(2), eye(2)}, 1), tensor({{0, 0, 0}, {1, 1, 1}})),
              tensor(0.277978), 1e-6);
  CHECK_REFUSED("from 0 to 1", crf(eye(2), tensor({0, -1})));
  CHECK_REFUSED("2 Float32 scores", crf.decode(eye(3)));
}

TEST_CASE("a CRF agrees with a sum over every path, forbidden ones too") {
  nn::CRF crf(3);
  Tensors inputs = fill(crf);
  inputs.push_back(leaf({4, 3}, 5));
  const Tensor& emissions = inputs.back();
  for (const bool forbid : {false, true}) {
    if (forbid) select(crf.transitions.detach(), 1, 0).fill_(-inf);
    const Tensor scores = all_paths(crf, emissions);
    const Tensor best = sum(crf.decode(emissions) * tensor({27, 9, 3, 1}));
    CHECK(best.item<int64_t>() == argmax(scores).item<int64_t>());
    CHECK_CLOSE(values_and_gradients({crf(emissions, tensor({0, 2, 1, 1}))}, inputs),
                values_and_gradients({logsumexp(scores) - scores[18 + 3 + 1]}, inputs));
  }
}

TEST_CASE("a CRF agrees with its twin and with finite differences") {
  const Ints lengths{3, 0, 1, 2};
  // At the larger scale, most products of exponentials underflow.
  for (const double scale : {1.0, 2000.0}) {
    const Tensors t{leaf({6, 3}), leaf({3, 3}, 1), leaf({3}, 2), leaf({3}, 3)};
    const auto run = [&](auto log_partition) {
      return values_and_gradients(
          {log_partition({scale * t[0], scale * t[1], t[2], t[3]}, lengths)}, t);
    };
    CHECK_CLOSE(run(crf_log_partition), run(composed::crf_log_partition));
  }
  const TensorFunction f = [&](const Tensors& t) {
    return crf_log_partition({t[0], t[1], t[2], t[3]}, lengths);
  };
  const Tensors small{leaf({6, 2}), leaf({2, 2}, 1), leaf({2}, 2), leaf({2}, 3)};
  CHECK(gradcheck(f, small));
  CHECK(gradgradcheck(f, small));
}

TEST_CASE("a CRF keeps its digits on a long sequence") {
  const nn::CRF crf = crf_with_all_scores(0.1);
  const Tensor emissions = expand(tensor({14.2, 0.0}), {2000, 2}).clone().requires_grad_();
  const Tensor loss = crf(emissions, zeros({2000}, DType::Int64));
  // Equal transitions cancel, which leaves each token's own softmax.
  const double miss = std::exp(-14.2);
  CHECK_CLOSE(loss / (2000 * std::log1p(miss)), tensor(1), 1e-5);
  CHECK_CLOSE(grad(loss, emissions)[0] / miss, expand(tensor({-1, 1}), {2000, 2}), 1e-5);
  CHECK(ints(crf.decode(tensor({{1e6, 0.0}, {0.0, 0.01}}))) == Ints{0, 1});
}

TEST_CASE("a CRF leaves ignored tokens out of the chain") {
  const nn::CRF plain = crf_with_all_scores(0);
  CHECK_CLOSE(plain(tensor({{1.0, 0.0}, {9.0, 9.0}, {0.0, 1.0}}), tensor({0, -100, 1})),
              tensor(0.626523), 1e-6);

  nn::CRF crf(3);
  Tensors inputs = fill(crf);
  const Tensor rows = inputs.emplace_back(leaf({7, 3}, 5));
  const Tensor tags = tensor({-100, 2, -100, 1, 0, -100, 1});
  const auto batch = [](const Tensor& x) {
    return nn::pad_packed_sequence(nn::pack_rows(x, {5, 1, 1}), {.batch_first = true});
  };
  const auto kept = [](const Tensor& x) {
    return nn::pack_rows(index_select(x, 0, tensor({1, 3, 4, 6})), {3, 1});
  };
  const auto emissions = batch(masked_fill(rows, unsqueeze(tags < 0, 1), test::nan));
  const Tensor keep = batch(tags >= 0).data();
  const auto results = [&](const Tensor& loss) { return values_and_gradients({loss}, inputs); };
  const auto expected = [&] { return results(crf(kept(rows), kept(tags))); };
  CHECK_CLOSE(results(crf(emissions, batch(tags))), expected());
  CHECK_CLOSE(results(crf(emissions, batch(abs(tags)), {.keep = keep})), expected());
  CHECK_CLOSE(results(crf.parts(emissions, batch(abs(tags)), {.ignore_index = 100}).mean()),
              expected());
  CHECK_CLOSE(sum(crf.log_partition(emissions, {.keep = keep})),
              sum(crf.log_partition(kept(rows))));

  const Ints best = ints(nn::unpack_rows(crf.decode(kept(rows))));
  CHECK(ints(nn::unpack_rows(nn::to_packed(crf.decode(emissions, {.keep = keep})))) ==
        Ints{-100, best[0], -100, best[1], best[2], -100, best[3]});
  CHECK_CLOSE(values_and_gradients({crf(rows, full({7}, -100))}, {rows}), zeros({22}), 0);
}

TEST_CASE("a CRF gives a forbidden path an infinite loss") {
  const nn::CRF crf = crf_with_all_scores(0);
  for (const Tensor& forbidden : {crf.transitions.detach()[0], crf.transitions.detach()}) {
    forbidden.fill_(-inf);
    CHECK_CLOSE(crf(eye(2), tensor({0, 1})), tensor(inf));
  }
}

TEST_CASE("a CRF holds a few numbers for each token and tag, and CTC none for each class") {
  const nn::CRF crf(40);
  const Tensor x = leaf({100, 40}, 0, f32);
  CHECK(held_by([&] { return crf(x, zeros({100}, DType::Int64)); }) < 32 * x.numel());

  const auto ctc = [](int64_t classes) {
    const nn::PaddedBatch frames(leaf({2, 5, classes}), {5, 3}, {.batch_first = true});
    return held_by([&] { return nn::ctc_loss(frames, tensor({{1}, {2}})); });
  };
  CHECK(ctc(100) == ctc(3));
}

TEST_CASE("legal uses of -inf are no anomaly") {
  const nn::CRF crf = crf_with_all_scores(0);
  select(crf.transitions.detach(), 1, 0).fill_(-inf);
  const Tensor scores = tensor({{0.0, -inf}, {-1.0, -2.0}, {-inf, 0.0}}).requires_grad_();
  const Tensor x = leaf({3, 2}, 0, f32);
  const Tensor bias = tensor({0.0, -inf, 1.0}).requires_grad_();
  const Tensor blinding = tensor({{true}, {false}, {true}});
  const nn::MultiheadAttention attention(2, 1);

  const DetectAnomaly watch;
  const auto runs_clean = [](const Tensor& result) { CHECK_NOTHROW(sum(result).backward()); };
  runs_clean(crf(scores, tensor({0, 1, 1})));
  runs_clean(crf.log_partition(scores));
  CHECK(ints(crf.decode(scores)) == Ints{0, 1, 1});
  runs_clean(nn::ctc_loss(scores, tensor({1})));
  runs_clean(nn::ctc_loss(scores, tensor({1, 1, 1}), {.zero_infinity = true}));
  runs_clean(attention.with_weights(x, {.is_causal = true}).weights);
  runs_clean(attention.with_weights(x, {.attn_mask = blinding, .bias = bias}).output);
  runs_clean(attention(x, {.is_causal = true, .bias = bias}));
  runs_clean(nn::cross_entropy(scores, tensor({0, 1, 1})));
  runs_clean(nn::cross_entropy(scores, tensor({{1.0, 0.0}, {0.5, 0.5}, {0.0, 1.0}})));
  runs_clean(nn::nll_loss(scores, tensor({0, 1, -100})));
  runs_clean(nn::kl_div(scores, tensor({{1.0, 0.0}, {0.5, 0.5}, {0.0, 1.0}})));
}
