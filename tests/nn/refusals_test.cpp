// What would train or score wrongly is refused, and the right programs beside it still run.
#include <spool/data/checkpoint.hpp>

#include "support.hpp"

namespace {

struct Classifier : nn::Module {
  explicit Classifier(bool forgetful = false) : forgets(forgetful) {}
  void visit(nn::Visitor& v) override {
    if (!forgets) v("gru", gru);
    if (!forgets) v("drop", drop);
    v("head", head);
  }
  Tensor operator()(const Tensor& x) const { return sum(head(drop(gru(x).last_hidden()))); }

  bool forgets;
  nn::GRU gru{2, 3};
  nn::Dropout drop;
  nn::Linear head{3, 1};
};

struct Pair : nn::Module {
  void visit(nn::Visitor& v) override {
    v("first", first);
    v("second", second);
  }
  Tensor first = zeros({2}).requires_grad_();
  Tensor second = first;
};

static_assert(!std::is_constructible_v<nn::LSTM, nn::LayerNormLSTM>);
static_assert(!std::is_assignable_v<nn::LSTM&, nn::LayerNormLSTM>);
static_assert(!std::is_constructible_v<nn::LSTMBase, nn::LayerNormLSTM>);
static_assert(!std::is_constructible_v<nn::Softmax, nn::LogSoftmax>);

}  // namespace

TEST_CASE("step refuses when a layer was left out of visit") {
  Classifier model(true);
  optim::SGD optimizer(model.parameters());
  const TensorDict before = clone(model.state_dict());
  model(ones({4, 2})).backward();
  sum(model.head.weight).backward();
  CHECK_REFUSED("which no optimizer holds and no visit names", optimizer.step());
  CHECK(equal(model.head.bias, before.at("head.bias")));

  const Tensor unrelated = ones({1}).requires_grad_();
  sum(unrelated).backward();
  CHECK_NOTHROW(optim::SGD({unrelated}).step());

  model.gru.requires_grad_(false);
  CHECK_NOTHROW(optimizer.step());
}

TEST_CASE("a head alone, two optimizers and a frozen table all train") {
  Classifier whole;
  Classifier other;
  std::swap(whole, other);
  optim::SGD head_only(whole.head.parameters());
  whole(ones({4, 2})).backward();
  CHECK_NOTHROW(head_only.step());

  const auto table = nn::Embedding::from_pretrained(ones({3, 2}));
  const nn::Linear body(2, 2);
  const nn::Linear head(2, 1);
  optim::SGD first({body.weight, body.bias});
  optim::Adam second(head.parameters());
  sum(head(body(table(tensor({1}))))).backward();
  CHECK_NOTHROW(first.step());
  CHECK_NOTHROW(second.step());
  CHECK_NOTHROW(optim::SGD(table.parameters()).step());
}

TEST_CASE("a Dropout that no visit reached is refused under NoGrad") {
  Classifier forgetful(true);
  Classifier right;
  forgetful.eval();
  right.eval();
  CHECK_NOTHROW(forgetful(ones({4, 2})));
  const NoGrad guard;
  CHECK_REFUSED("visit and call eval(), or call train()", forgetful(ones({4, 2})));
  CHECK_REFUSED("BatchNorm1d: it is in training",
                nn::BatchNorm1d(2, {.affine = false})(ones({4, 2})));
  nn::TransformerEncoderLayer frozen(2, 1, {.dim_feedforward = 2});
  frozen.requires_grad_(false);
  CHECK_REFUSED("no visit has ever", frozen(ones({4, 2})));
  CHECK_REFUSED("no visit has ever", nn::GRU(2, 2, {.recurrent_dropout = 0.5})(ones({4, 2})));
  CHECK(equal(right(ones({4, 2})), right(ones({4, 2}))));
  CHECK_NOTHROW(nn::Dropout(0)(ones({2})));

  for (Classifier* model : {&right, &forgetful}) {  // Monte Carlo dropout
    model->drop.train();
    CHECK_FALSE(equal(model->drop(ones({100})), model->drop(ones({100}))));
  }
}

TEST_CASE("a parameter that would never train is refused, unless it was frozen") {
  Pair model;
  model.second = zeros({4});
  CHECK_REFUSED("Call requires_grad_() on it", model.parameters());
  CHECK_REFUSED("v.buffer", model.named_parameters());
  CHECK_REFUSED("never train", optim::SGD({model.second}).step());
  CHECK(model.state_dict().size() == 2);
  model.second.requires_grad_(false);
  CHECK(model.parameters().size() == 2);
  model.second = zeros({4});
  model.requires_grad_();
  CHECK(model.parameters()[1].requires_grad());
}

TEST_CASE("tied weights load from either name, and refuse two that differ") {
  Pair model;
  CHECK_REFUSED(R"("first" and "second" are tied)",
                model.load_state_dict({{"first", ones({2})}, {"second", full({2}, 2.0)}}));
  CHECK_CLOSE(model.first, zeros({2}));
  CHECK(model.load_state_dict({{"second", ones({2})}}).missing_keys.empty());
  CHECK_CLOSE(model.first, ones({2}));
  CHECK_NOTHROW(
      model.load_state_dict({{"first", full({2}, test::nan)}, {"second", full({2}, test::nan)}}));

  const TemporaryFolder folder;
  Pair untied;
  untied.second = ones({2}).requires_grad_();
  data::save_checkpoint(folder / "run", {{"model", untied}});
  CHECK_REFUSED("are tied", data::load_checkpoint(folder / "run", {{"model", model}}));
}

TEST_CASE("a sparse table forgets the rows of a gradient that was cleared, or never finished") {
  using Spoil = std::function<void(const nn::Embedding&)>;
  const auto moved = [](const Spoil& between) {
    manual_seed(0);
    const nn::Embedding table(4, 2, {.sparse = true});
    optim::SparseAdam optimizer(table.parameters(), {.lr = 0.1});
    sum(table(tensor({0}))).backward();
    optimizer.step();
    between(table);
    sum(table(tensor({1}))).backward();
    optimizer.step();
    return table.weight;
  };
  const Tensor expected = moved([](const nn::Embedding& table) { table.weight.set_grad({}); });
  CHECK(equal(moved([](const nn::Embedding& table) { table.weight.grad().fill_(0); }), expected));
  CHECK(equal(moved([](const nn::Embedding& table) {
                table.weight.set_grad({});
                const Tensor earlier = ones({1}).requires_grad_() * 1;
                earlier.register_hook([](const Tensor& /*g*/) -> Tensor { fail("stop"); });
                CHECK_REFUSED("stop", sum(earlier * table(tensor({0}))).backward());
              }),
              expected));
  const Tensor written =
      moved([](const nn::Embedding& table) { table.weight.grad().fill_(0)[3].fill_(1); });
  CHECK_CLOSE(any(written != expected, 1), tensor({false, false, false, true}));
}

TEST_CASE("step refuses a gradient that is not finite, before any weight changes") {
  for (const double bad : {inf, test::nan}) {
    const Tensors weights{ones({2}).requires_grad_(), ones({2}).requires_grad_().named("late")};
    optim::Adam optimizer(weights);
    weights[0].set_grad(ones({2}));
    weights[1].set_grad(tensor({1.0, bad}));
    CHECK_REFUSED("late [2] holds NaN or an infinity", optimizer.step());
    CHECK_FALSE(std::isfinite(optim::clip_grad_norm_(weights, 1)));
    CHECK_REFUSED("no weight has changed", optimizer.step());
    CHECK_CLOSE(cat(weights), ones({4}));
    weights[0].set_grad(full({2}, 3e38));  // only its sum overflows
    weights[1].set_grad({});
    CHECK_NOTHROW(optimizer.step());
  }
}

TEST_CASE("a forbidden transition stays forbidden under weight decay") {
  const auto check = [](const auto& make) {
    const nn::CRF crf(2);
    crf.transitions.detach()[0][1].fill_(-inf);
    auto optimizer = make(crf.parameters());
    for (int i = 0; i < 3; ++i) {
      optimizer.zero_grad();
      crf(wave({3, 2}, 0, f32), tensor({1, 0, 0})).backward();
      optimizer.step();
    }
    CHECK(crf.transitions[0][1].item() == -inf);
    CHECK(sum(isfinite(crf.transitions)).item() == 3);
  };
  check([](const Tensors& p) { return optim::SGD(p, {.momentum = 0.9, .weight_decay = 0.1}); });
  check([](const Tensors& p) { return optim::Adam(p, {.weight_decay = 0.1}); });
  check([](const Tensors& p) { return optim::AdamW(p, {.lr = 1, .weight_decay = 1}); });
  check([](const Tensors& p) { return optim::RMSprop(p, {.weight_decay = 0.1}); });
}

TEST_CASE("NaN scores predict nothing") {
  const Tensor scores = tensor({{0.0, 1.0}, {test::nan, 0.0}});
  nn::ConfusionMatrix matrix(2);
  CHECK_REFUSED("NaN", matrix.update(scores, tensor({1, 0})));
  matrix.update(scores, tensor({1, -100}));
  CHECK(matrix.total() == 1);
  CHECK_REFUSED("NaN", nn::CRF(2).decode(scores));
  CHECK_NOTHROW(nn::CRF(2).decode(scores, {.keep = tensor({true, false})}));
  CHECK_REFUSED("NaN", nn::ctc_greedy_decode(scores));
}

TEST_CASE("a convolution or a pool needs the layout of a bare 3-dim tensor") {
  const Tensor x = wave({2, 4, 3}, 0, f32);
  CHECK_REFUSED("Conv1d: a bare tensor of shape [2, 4, 3]", nn::Conv1d(3, 3, 2)(x));
  CHECK_REFUSED("batch_first", nn::Conv1d(3, 3, 2, {.padding = nn::Padding::Causal})(x, {}));
  CHECK_REFUSED("batch_first", nn::ConvTranspose1d(3, 3, 2)(x));
  CHECK_REFUSED("batch_first", nn::MaxPool1d(2)(x));
  CHECK_REFUSED("batch_first", nn::Sequential(nn::AvgPool1d(2))(x));
  CHECK_CLOSE(nn::MaxPool1d(2, {.batch_first = true})(x)[1], nn::MaxPool1d(2)(x[1]));
  CHECK(nn::MaxPool1d(2, {.batch_first = false})(x).shape() == Dims{1, 4, 3});
  for (const Dims& shape : {Dims{0}, Dims{}})
    CHECK_REFUSED("BatchNorm1d", nn::BatchNorm1d(3)(zeros(shape)));
}

TEST_CASE("PyTorch's causal mask is refused by the layers in which true hides there") {
  const nn::MultiheadAttention attention(4, 2);
  const nn::TransformerEncoder encoder(4, 2, 1, {.dim_feedforward = 4});
  const Tensor x = wave({3, 4}, 0, f32);
  const Tensor future = triu(ones({3, 3}), 1) > 0;
  for (const Tensor& mask : {future, unsqueeze(future, 0), future | (tril(ones({3, 3}), -2) > 0)}) {
    CHECK_REFUSED(".is_causal = true, or ~mask", attention(x, {.attn_mask = mask}));
    CHECK_REFUSED("~mask", encoder(x, {.mask = mask}));
  }
  CHECK_CLOSE(attention(x, {.attn_mask = ~future}), attention(x, {.is_causal = true}));
  for (const Tensor& meant : {future.to(DType::Int64), future.t(), eye(3) == 0})
    CHECK_NOTHROW(attention(x, {.attn_mask = meant}));
}

TEST_CASE("a bare tensor beside a packed batch of several sequences is refused") {
  const Tensors targets{tensor({0, 0}), tensor({1, 1})};
  const auto wanted = nn::pack_sequence(targets);
  const auto logits = wanted.with_data(16 * one_hot(wanted.data()).to(f32));
  CHECK_REFUSED("with pack_sequence", nn::cross_entropy(logits, cat(targets)));
  CHECK_REFUSED("data()", nn::cross_entropy(logits.data(), wanted));
  CHECK_REFUSED("pack_sequence", nn::mse_loss(logits, logits.data()));
  CHECK_REFUSED("pack_sequence", nn::CRF(2)(logits, cat(targets)));
  CHECK_REFUSED("pack_sequence", nn::ConfusionMatrix(2).update(logits, cat(targets)));
  CHECK_REFUSED("pack_sequence", nn::linear_cross_entropy(logits, eye(2), Tensor{}, cat(targets)));
  CHECK(nn::cross_entropy(logits, wanted).item() < 1e-6);
  CHECK(nn::cross_entropy(logits.data(), wanted.data()).item() < 1e-6);
  CHECK_NOTHROW(nn::cross_entropy(nn::pack_sequence({zeros({2, 2})}), targets[0]));
}
