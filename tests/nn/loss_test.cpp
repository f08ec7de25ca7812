#include "support.hpp"

namespace {

const std::map<std::string, nn::Reduction> reductions{
    {"none", nn::Reduction::None}, {"mean", nn::Reduction::Mean}, {"sum", nn::Reduction::Sum}};

}  // namespace

TEST_CASE("losses match PyTorch") {
  const TensorDict expected = reference("losses");
  const Tensor targets = tensor({2, -100, 0, 3, 2});
  for (const DType dtype : {f32, f64}) {
    for (const auto& [how, reduction] : reductions) {
      for (const int weighted : {0, 1}) {
        const Tensor x = leaf({5, 4}, 0, dtype);
        const Tensor weight = weighted == 1 ? wave({4}, 1) + 1.5 : Tensor{};
        const Tensor y = wave({5, 4}, 9, dtype);
        const Tensor p = softmax(y, 1);
        const nn::PaddedBatch frames(log_softmax(expand(unsqueeze(x, 1), {5, 3, 4}), 2), {5, 3, 2});
        const nn::PaddedBatch labels(tensor({{2, 2, 3}, {3, 0, 0}, {0, 0, 0}}), {3, 1, 0},
                                     {.batch_first = true});
        const TensorDict losses{
            {"soft", nn::cross_entropy(
                         x, p, {.weight = weight, .reduction = reduction, .label_smoothing = 0.2})},
            {"mse", nn::MSELoss({reduction})(x, y)},
            {"l1", nn::L1Loss({reduction})(x, y)},
            {"huber", nn::HuberLoss({reduction, 0.6})(x, y)},
            {"bce", nn::BCEWithLogitsLoss({weight, reduction, weight})(30 * x, p)},
            {"kl", nn::KLDivLoss({reduction, weighted == 1})(x, p)},
            {"ctc", nn::CTCLoss({weighted, reduction})(frames, labels)},
            {"nll", nn::NLLLoss({.weight = weight, .reduction = reduction})(x, targets)},
            {"hard", nn::cross_entropy(x, targets, {.weight = weight, .reduction = reduction})},
            {"smoothed",
             nn::CrossEntropyLoss(
                 {.weight = weight, .reduction = reduction, .label_smoothing = 0.2})(x, targets)},
        };
        for (const auto& [name, loss] : losses) {
          const std::string key = fmt::format("{} {} {}", name, how, weighted);
          CAPTURE(key);
          CHECK_CLOSE(values_and_gradients({loss}, {x}), expected.at(key));
        }
      }
    }
  }
}

TEST_CASE("a mean over nothing is 0, with a gradient of 0") {
  const Tensor logits = full({2, 3}, test::nan).requires_grad_();
  const Tensor ignored = tensor({-100, -100});
  CHECK_CLOSE(values_and_gradients(
                  {nn::cross_entropy(logits, ignored), nn::nll_loss(logits, ignored)}, {logits}),
              zeros({8}), 0);
}

TEST_CASE("a batch mean divides by the number of rows, or of sequences") {
  const Tensor p = softmax(wave({5, 4}, 9), 1);
  const Tensor expected = reference("losses").at("kl batchmean");
  CHECK_CLOSE(nn::kl_div(wave({5, 4}), p, {nn::Reduction::BatchMean}), expected);
  CHECK_CLOSE(nn::kl_div(nn::pack_rows(wave({5, 4}), {2, 3}), nn::pack_rows(p, {2, 3}),
                         {nn::Reduction::BatchMean}),
              expected * 5 / 2);
}

TEST_CASE("what has no weight is never read") {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor mse = nn::mse_loss(x, tensor({3.0, test::nan}), {.keep = tensor({true, false})});
  CHECK_CLOSE(mse, tensor(4));
  mse.backward();
  CHECK_CLOSE(x.grad(), tensor({-4, 0}));

  const Tensor logits = tensor({-inf, 0.0, 0.0}).requires_grad_();
  const Tensor soft = nn::cross_entropy(logits, tensor({0.0, 1.0, 0.0}));
  CHECK_CLOSE(soft, tensor(0.693147), 1e-6);
  CHECK_CLOSE(grad(soft, logits)[0], tensor({0.0, -0.5, 0.5}));
  CHECK_CLOSE(nn::binary_cross_entropy_with_logits(tensor({-inf, inf}), tensor({0, 1})), tensor(0));
  CHECK_CLOSE(nn::kl_div(tensor({-inf, 0.0}), tensor({0.0, 1.0})), tensor(0));
}

TEST_CASE("every elementwise loss's parts add up to one batch") {
  const auto check = [](const auto& loss) {
    const Tensor x = wave({4, 2});
    const Tensor y = sigmoid(wave({4, 2}, 1));
    CHECK_CLOSE((loss.parts(x[0], y[0]) + loss.parts(slice(x, 0, 1), slice(y, 0, 1))).mean(),
                loss(x, y));
  };
  check(nn::MSELoss());
  check(nn::L1Loss());
  check(nn::HuberLoss());
  check(nn::BCEWithLogitsLoss({.pos_weight = tensor({2.0, 3.0})}));
  check(nn::KLDivLoss());
}

TEST_CASE("smoothing leaves ignored rows out") {
  const Tensor logits = tensor({{2.0, 0.0, 0.0}, {0.0, 5.0, 0.0}});
  CHECK_CLOSE(nn::cross_entropy(logits, tensor({0, -100}), {.label_smoothing = 0.1}),
              tensor(0.372878), 1e-6);
  CHECK_CLOSE(
      nn::cross_entropy(logits, tensor({0, 99}), {.label_smoothing = 0.1, .keep = tensor({1, 0})}),
      tensor(0.372878), 1e-6);
  CHECK_CLOSE(nn::cross_entropy(tensor({-inf, 0.0, 0.0}), tensor(1)), tensor(0.693147), 1e-6);
}

TEST_CASE("the parts of uneven micro-batches add up to one batch") {
  const Tensor logits = zeros({2}).requires_grad_();
  const auto parts = [&](const Tensor& targets) {
    return nn::cross_entropy_parts(expand(logits, {targets.size(0), 2}), targets);
  };
  (parts(tensor({0})) + parts(tensor({1, 1, 1}))).mean().backward();
  CHECK_CLOSE(logits.grad(), tensor({0.25, -0.25}));
}

TEST_CASE("input and target may be of different kinds") {
  const Tensors logits{wave({1, 3}), wave({2, 3}, 1)};
  const Tensors labels{tensor({2}), tensor({0, 1})};
  const Tensor expected = nn::cross_entropy(cat(logits), cat(labels));
  const auto padded = nn::pad_sequence(logits, {.batch_first = true, .padding_value = test::nan});
  CHECK_CLOSE(nn::cross_entropy(nn::pack_sequence(logits), nn::pad_sequence(labels)), expected);
  CHECK_CLOSE(nn::cross_entropy(padded, nn::pack_sequence(labels)), expected);
  CHECK_CLOSE(nn::cross_entropy(padded, tensor({{2, 77}, {0, 1}})), expected);
  CHECK_CLOSE(nn::cross_entropy(padded.data(), nn::pad_sequence(labels, {.batch_first = true})),
              expected);
  CHECK_REFUSED("row 0 has 1 and 2",
                nn::cross_entropy(padded, nn::pad_sequence({labels[1], labels[0]})));
  CHECK_REFUSED("pool the batch", nn::cross_entropy(padded, tensor({0, 1})));
}

TEST_CASE("misuse of a loss is a clear error") {
  const Tensor logits = zeros({2, 3});
  CHECK_REFUSED("target 3 is out of range for 3 classes",
                nn::cross_entropy(logits, tensor({0, 3})));
  CHECK_REFUSED("target of shape [2], got [3]", nn::nll_loss(logits, tensor({0, 1, 2})));
  CHECK_REFUSED("Int64", nn::cross_entropy(logits, tensor({0.0, 1.0})));
  CHECK_REFUSED("a weight for each of 3",
                nn::cross_entropy(logits, tensor({0, 1}), {.weight = ones({2})}));
  CHECK_REFUSED("must be Bool or Int64",
                nn::cross_entropy(logits, tensor({0, 1}), {.keep = ones({2})}));
}

TEST_CASE("a confusion matrix skips padding and ignored targets") {
  nn::ConfusionMatrix scores(4);
  scores.update(nn::pad_sequence({tensor({0, 1, 1}), tensor({2})}),
                nn::pad_sequence({tensor({0, 0, 1}), tensor({-100})}));
  scores.update(tensor({{0.0, 9.0, 0.0, 0.0}}), tensor({2}));
  CHECK(ints(slice(scores.counts(), 1, 0, 2)) == Ints{1, 1, 0, 1, 0, 1, 0, 0});
  CHECK(scores.accuracy() == 0.5);
  CHECK(scores.recall(0) == 0.5);
  CHECK(scores.precision(0) == 1);
  CHECK(scores.macro_f1() == doctest::Approx((2.0 / 3 + 0.5 + 0) / 3));
  CHECK_REFUSED("class 4 is out of range", scores.update(tensor({4}), tensor({0})));
}

TEST_CASE("a copy of a confusion matrix has its own counts") {
  nn::ConfusionMatrix scores(2);
  const nn::ConfusionMatrix copied = scores;
  nn::ConfusionMatrix assigned(2);
  assigned = scores;
  scores.update(tensor({1}), tensor({1}));
  CHECK(Ints{scores.total(), copied.total(), assigned.total()} == Ints{1, 0, 0});
}

TEST_CASE("a confusion matrix counts in place, and a refused batch counts for nothing") {
  nn::ConfusionMatrix scores(3);
  const Tensor live = scores.counts();
  scores.update(tensor({1, 1, 2}), tensor({0, 0, 2}));
  CHECK_REFUSED("class 3 is out of range", scores.update(tensor({1, 3}), tensor({0, 0})));
  CHECK(ints(live) == Ints{0, 2, 0, 0, 0, 0, 0, 0, 1});
  CHECK_REFUSED("ConfusionMatrix: class 3", scores.f1(3));
}

TEST_CASE("a loss's errors name the loss") {
  CHECK_REFUSED(
      "binary_cross_entropy_with_logits: a weight of shape [3]",
      nn::binary_cross_entropy_with_logits(zeros({2}), zeros({2}), {.weight = ones({3})}));
  CHECK_REFUSED("cross_entropy: expected Float32",
                nn::cross_entropy(tensor({{1, 2}}), zeros({1, 2})));
  CHECK_REFUSED("ctc_loss: expected each frame to be [classes]",
                nn::ctc_loss(zeros({3}), tensor({1})));
}

TEST_CASE("masking an op's input keeps NaN out of the gradients, and masking its result does not") {
  const Tensor x = tensor({3.0, test::nan});
  const Tensor keep = tensor({true, false});
  const Tensor w = tensor(2.0).requires_grad_();
  CHECK_CLOSE(grad(sum(where(keep, x, 0) * w), w)[0], tensor(3));
  CHECK_CLOSE(grad(sum(where(keep, x * w, 0)), w)[0], tensor(test::nan));
  CHECK_CLOSE(grad(sum(where(keep, log(where(keep, x, 1) * w), 0)), w)[0], tensor(0.5));
}

TEST_CASE("log_softmax's backward pass spares a gradient that was asked for") {
  const Tensor x = leaf({3, 9000});
  const Tensor y = log_softmax(x, 1);
  const Tensor weights = wave(x.shape(), 1);
  const Tensors gradients = grad(sum(y * weights), {y, x});
  CHECK_CLOSE(gradients[0], weights);
  CHECK_CLOSE(gradients[1], weights - softmax(x, 1) * sum(weights, 1, {.keepdim = true}));
}
