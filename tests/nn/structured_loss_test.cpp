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
  const CtcTargets targets{{6, 0, 2, 3}, {1, 1, 2, 2, 1}, {3, 0, 0, 2}, 0};
  const Tensor x = leaf({11, 3});
  CHECK_CLOSE(values_and_gradients({ctc_rows(x, targets)}, {x}),
              values_and_gradients({composed::ctc_rows(x, targets)}, {x}));
  const TensorFunction f = [&](const Tensors& t) { return ctc_rows(t[0], targets); };
  CHECK(gradcheck(f, {x}));
  CHECK(gradgradcheck(f, {x}));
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
  CHECK_REFUSED("from 0 to 1", crf(eye(2), tensor({0, -100})));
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
