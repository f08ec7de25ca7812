// What makes a large vocabulary cheap: linear_cross_entropy, and sparse embeddings.
#include "support.hpp"

TEST_CASE("linear_cross_entropy equals linear and then cross_entropy") {
  const Tensor w = leaf({5, 3}, 1);
  const Tensor b = leaf({5}, 2);
  const Tensors xs{leaf({4, 3}, 3), leaf({0, 3}), leaf({2, 3}, 4)};
  const auto x = [&] { return nn::pad_sequence(xs, {.padding_value = test::nan}); };
  const auto target =
      nn::pack_sequence({tensor({0, 4, -100, 2}), zeros({0}, DType::Int64), tensor({1, 1})});
  const Tensors inputs{w, b, xs[0], xs[2]};
  const auto with_second_derivatives = [&](const Tensor& loss) {
    const Tensor first = values_and_gradients({loss}, inputs);
    return cat({first, values_and_gradients(grad(mixture({loss}), inputs, {.create_graph = true}),
                                            inputs)});
  };
  for (const auto reduction : {nn::Reduction::Mean, nn::Reduction::Sum, nn::Reduction::None}) {
    const nn::CrossEntropyOptions options{
        .weight = 2 + wave({5}), .reduction = reduction, .label_smoothing = 0.1};
    const auto logits = x().map([&](const Tensor& rows) { return linear(rows, w, b); });
    CHECK_CLOSE(with_second_derivatives(nn::linear_cross_entropy(x(), w, b, target, options)),
                with_second_derivatives(nn::cross_entropy(logits, target, options)));
  }
  CHECK_EQ(nn::linear_cross_entropy(xs[1], w, {}, zeros({0}, DType::Int64)).item(), 0);
  CHECK_REFUSED("[classes, 3] weight", nn::linear_cross_entropy(x(), w.t(), {}, target));
  CHECK_REFUSED("out of range", nn::linear_cross_entropy(xs[2], w, b, tensor({0, 5})));
}

TEST_CASE("linear_cross_entropy adds up its blocks, and keeps no logits") {
  const Tensor w = leaf({16'400, 2}, 1);
  const Tensor x = leaf({130, 2}, 2);
  const Tensor target = arange(130) * 100;
  const Tensor expected = values_and_gradients({nn::cross_entropy(linear(x, w), target)}, {x, w});
  const int64_t before = memory_in_use();
  const Tensor loss = nn::linear_cross_entropy(x, w, {}, target);
  CHECK_LT(memory_in_use() - before, 3 * w.numel() * 8);
  CHECK_CLOSE(values_and_gradients({loss}, {x, w}), expected);
}

TEST_CASE("SparseAdam moves only the rows that were read, as PyTorch does") {
  for (const bool clips : {false, true}) {
    const auto table = nn::Embedding::from_pretrained(
        wave({6, 3}), {.freeze = false, .padding_idx = 5, .sparse = true});
    optim::SparseAdam optimizer(table.parameters(), {.lr = 0.1, .eps = 1e-2});
    for (const Ints& ids : {Ints{0, 2, 2, 5}, Ints{2, 3}, Ints{0}}) {
      optimizer.zero_grad();
      mixture({tanh(table(tensor(ids))), table(tensor({1}))}).backward();
      if (clips) optim::clip_grad_norm_(table.parameters(), 1e9);  // spreads the gradient
      optimizer.step();
    }
    CHECK_CLOSE(table.weight, reference("optimizers").at("sparse_adam"));
  }
}

TEST_CASE("a sparse embedding's gradient is whole for whoever asks, and costs no table otherwise") {
  const auto sparse =
      nn::Embedding::from_pretrained(wave({1000, 3}), {.freeze = false, .sparse = true});
  const auto dense = nn::Embedding::from_pretrained(sparse.weight, {.freeze = false});
  const int64_t before = memory_in_use();
  mixture({sparse(tensor({7, 7, 1}))}).backward();
  CHECK_LT(memory_in_use() - before, 1000);
  mixture({dense(tensor({7, 7, 1}))}).backward();
  CHECK_CLOSE(sparse.weight.grad(), dense.weight.grad());
  for (const nn::Embedding* table : {&sparse, &dense})
    mixture({(*table)(tensor({1, 2})), 2 * table->weight}).backward();
  CHECK_CLOSE(sparse.weight.grad(), dense.weight.grad());
  CHECK_REFUSED("dense gradient", optim::SparseAdam(sparse.parameters()).step());
}
