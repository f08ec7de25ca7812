#include "support.hpp"

namespace {

struct Tied : nn::Module {
  nn::Embedding embed{5, 3, {.padding_idx = 0}};
  nn::Dropout drop{0.5};
  nn::Linear head{3, 5};
  Tensor scale = ones({1});

  Tied() { head.weight = embed.weight; }
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("drop", drop);
    v("head", head);
    v.buffer("scale", scale);
  }
};

template <class Pairs>
std::string names_in(const Pairs& pairs) {
  std::string names;
  for (const auto& [name, tensor] : pairs) names += name + " ";
  return names;
}

}  // namespace

static_assert(std::is_move_constructible_v<Tied> && !std::is_copy_constructible_v<Tied>);

TEST_CASE("tied weights are one parameter under two names, and stay tied") {
  Tied first;
  Tied model = std::move(first);
  CHECK(names_in(model.named_parameters()) == "embed.weight head.bias ");
  CHECK(names_in(model.state_dict()) == "embed.weight head.bias head.weight scale ");
  const Tensors parameters = model.parameters();
  model.to(f64);
  CHECK(model.head.weight.is(model.embed.weight));
  CHECK(parameters[0].dtype() == f64);
  CHECK(model.scale.dtype() == f64);
  sum(model.head(model.embed(tensor({1})))).backward();
  CHECK(parameters[0].grad().dtype() == f64);
  model.zero_grad();
  CHECK(!parameters[0].grad().defined());
}

TEST_CASE("modes and freezing reach every child") {
  Tied model;
  model.eval();
  CHECK(!model.drop.is_training());
  model.requires_grad_(false);
  CHECK(!model.head(ones({3})).requires_grad());
}

TEST_CASE("a state dict shares the live weights, and loads whole or not at all") {
  Tied model;
  const TensorDict kept = clone(model.state_dict());
  const TensorDict live = model.state_dict();
  nn::init::zeros_(model.head.bias);
  CHECK(!any(live.at("head.bias")));

  TensorDict wrong = kept;
  wrong.erase("scale");
  wrong["extra"] = ones({1});
  wrong["embed.weight"] = ones({2});
  CHECK_REFUSED(
      "missing: scale\n  unexpected: extra\n  misshapen: embed.weight (expected Float32 [5, 3], "
      "got Float32 [2])",
      model.load_state_dict(wrong));
  CHECK(!any(model.head.bias));

  CHECK(model.load_state_dict({{"head.bias", kept.at("head.bias")}}, {.strict = false})
            .missing_keys.size() == 3);
  CHECK(equal(live.at("head.bias"), kept.at("head.bias")));
}

TEST_CASE("an embedding's padding row is 0 and gets no gradient") {
  const nn::Embedding embed(3, 2, {.padding_idx = -1});
  const Tensor vectors = embed(tensor({{2, 0}, {0, 2}}));
  CHECK(!any(vectors[0][0]));
  sum(vectors).backward();
  CHECK(ints(embed.weight.grad()) == Ints{2, 2, 0, 0, 0, 0});
  CHECK_REFUSED("index 3 is out of range for size 3", embed(tensor({3})));
  CHECK(embed(nn::pad_sequence({tensor({1}), tensor({0, 1})}, {.padding_value = -100}))
            .data()
            .shape() == Dims{2, 2, 2});
}

TEST_CASE("a layer never takes a batch's tokens for features") {
  const auto numbers = nn::pack_sequence({ones({2}), ones({1})});
  CHECK_REFUSED("tokens have shape []", nn::Linear(3, 3)(numbers));
  CHECK_REFUSED("tokens have shape []", nn::Softmax()(numbers));
  CHECK_REFUSED("from the end", nn::Softmax(0)(numbers));
}

TEST_CASE("Sequential chains callables, borrowing variables and owning temporaries") {
  nn::Embedding embed(4, 3);
  nn::GRU rnn(3, 2, {.bias = false});
  nn::Sequential model{embed, [](const auto& x) { return x; }, rnn, nn::LastTimeStep{},
                       nn::Linear(2, 5, {.bias = false})};
  CHECK(names_in(model.named_parameters()) == "0.weight 2.weight_ih_l0 2.weight_hh_l0 4.weight ");
  const auto ids = nn::pack_sequence({tensor({1, 2}), tensor({3})});
  CHECK(equal(model(ids), model.get<4>()(rnn(embed(ids)).last_hidden())));
  const nn::Sequential tagger{embed, rnn, nn::Linear(2, 7)};
  CHECK(tagger(ids).data().shape() == Dims{3, 7});
}

TEST_CASE("initialisers give the spread that they promise") {
  manual_seed(0);
  const Tensor w = empty({200, 100}).requires_grad_();
  const auto variance = [](const Tensor& x) { return mean(x * x).item(); };
  CHECK(variance(nn::init::xavier_uniform_(w)) * 150 == doctest::Approx(1).epsilon(0.02));
  CHECK(variance(nn::init::xavier_normal_(w, 2)) * 150 == doctest::Approx(4).epsilon(0.03));
  CHECK(variance(nn::init::kaiming_uniform_(w)) * 50 == doctest::Approx(1).epsilon(0.02));
  CHECK(variance(nn::init::kaiming_normal_(w, 1)) * 100 == doctest::Approx(1).epsilon(0.02));
  CHECK(variance(nn::Linear(100, 200).weight) * 300 == doctest::Approx(1).epsilon(0.02));
  nn::init::orthogonal_(w);
  CHECK_CLOSE(matmul(w.t(), w), eye(100));
}

TEST_CASE("a Sequential lifts a stage that takes only tensors, and a batch maps a layer") {
  const nn::Sequential chain{[calls = 0](const Tensor& x) mutable { return x + ++calls; }};
  const auto batch = nn::pad_sequence({tensor({-1, 2}), tensor({3})});
  CHECK(ints(chain(batch).data()) == Ints{0, 4, 3, 0});
  CHECK(ints(batch.map(nn::ReLU()).data()) == Ints{0, 3, 2, 0});
}
