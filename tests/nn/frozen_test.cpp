#include <spool/data.hpp>

#include "support.hpp"

namespace {

constexpr std::array weight_forms{nn::Weights::Float32, nn::Weights::BFloat16, nn::Weights::Int8};

Tensor frozen_copy(const Tensor& values, nn::Weights form) {
  Tensor matrix = values.clone();
  nn::freeze(matrix, form);
  return matrix;
}

struct Reader : nn::Module {
  nn::Embedding embed{9, 8};
  nn::TransformerDecoderLayer layer{8, 2, {.dim_feedforward = 12, .dropout = 0, .num_kv_heads = 1}};
  nn::Linear head{8, 9};

  Reader() { head.weight = embed.weight; }
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("layer", layer);
    v("head", head);
  }
  Tensor operator()() const { return head(layer(embed(tensor({1, 5, 8})), wave({4, 8}, 0, f32))); }
};

}  // namespace

TEST_CASE("a frozen matrix is near its values, and takes the memory of its form") {
  const Tensor values = wave({40, 96}, 0, f32) * (1 + arange(96) / 8);
  for (size_t i = 0; i < weight_forms.size(); ++i) {
    const int64_t before = memory_in_use();
    const Tensor matrix = frozen_copy(values, weight_forms.at(i));
    CHECK(memory_in_use() - before == std::array{384, 192, 102}.at(i) * 40);
    const Tensor error = (nn::thawed(matrix) - values).abs().view(40, 3, 32);
    const Tensor largest = values.abs().view(40, 3, 32).amax(2, {.keepdim = true});
    CHECK(all(error <= largest * std::array{0.0, 1 / 256.0, 0.51 / 127}.at(i)).item<bool>());
  }
  const Tensor exact = tensor({{1.5, -0.0078125, inf, 0.0}});
  CHECK(equal(nn::thawed(frozen_copy(exact, nn::Weights::BFloat16)), exact));
  CHECK_REFUSED("NaN or infinity", frozen_copy(exact, nn::Weights::Int8));
  CHECK_CLOSE(nn::thawed(frozen_copy(zeros({1, 3}), nn::Weights::Int8)), zeros({1, 3}));
}

TEST_CASE("ops on a frozen matrix equal those on its values, on any number of threads") {
  const auto check = [](const Dims& shape, nn::Weights form) {
    const Tensor matrix = frozen_copy(wave(shape, 0, f32) / 8, form), plain = nn::thawed(matrix);
    for (const int64_t rows : {0, 1, 3, 20}) {
      const Tensors in{leaf({rows, shape[1]}, 1, f32), leaf({shape[0]}, 2, f32)};
      const Tensor ids = arange(rows) * 7 % shape[0];
      const auto run = [&](const Tensor& w) {
        const Tensor y = linear(in[0], w, in[1]);
        return Tensors{y, matmul(tanh(y), w) + embedding(ids, w),
                       nn::linear_cross_entropy(in[0], w, in[1], ids)};
      };
      const Tensor expected = values_and_gradients(run(plain), in);
      CHECK_CLOSE(values_and_gradients(run(matrix), in), expected);
      CHECK_CLOSE(values_and_gradients(batched(Tensors{matrix, matrix}, run)[1], in), expected);
    }
  };
  for (const nn::Weights form : weight_forms) {
    on_every_simd_target([&] { check({19, 45}, form); });
    with_threads(2, [&] { check({300, 1030}, form); });  // more than one block
  }
  const Tensor matrix = frozen_copy(ones({2, 2}), nn::Weights::Int8);
  CHECK_REFUSED("nn::thawed", matrix + 1);
  CHECK_REFUSED("frozen", matrix.fill_(0));
  CHECK_REFUSED("Float32 features", linear(ones({2}, f64), matrix));
}

TEST_CASE("a frozen module keeps its ties and its state, through a checkpoint too") {
  Reader model, other;
  const Tensor before = model();
  nn::freeze(model, nn::Weights::Float32);
  CHECK_CLOSE(model(), before);
  CHECK((model.head.weight.is(model.embed.weight) && !model().requires_grad()));
  nn::freeze(model, nn::Weights::Int8);
  const std::vector<data::Part> parts{{"model", other}};
  nn::freeze(other, nn::Weights::Int8);
  const TemporaryFolder folder;
  data::save_checkpoint(folder / "run", {{"model", model}});
  data::load_checkpoint(folder / "run", parts);
  CHECK_CLOSE(other(), model());
  CHECK_REFUSED("would be lost", model.state_dict().at("embed.weight").fill_(0));
  CHECK_REFUSED("frozen matrices", optim::AveragedModel(model));
  model.requires_grad_();
  CHECK_CLOSE(model(), other());
  CHECK(model.embed.weight.requires_grad());
}

TEST_CASE("LoRA starts as no change, trains alone, and merges into the weights") {
  Reader model;
  const Tensor before = model().detach();
  nn::LoRA lora(model, 2);
  CHECK_CLOSE(model(), before);
  CHECK(lora.parameters().size() == 20);  // two attentions of four projections, and two more
  CHECK_REFUSED("a LoRA already", nn::LoRA(model, 2));
  fill(lora, f32);
  const Tensor after = model();
  sum(after * after).backward();
  for (const Tensor& p : lora.parameters()) CHECK(p.grad().defined());
  CHECK_REFUSED("the LoRA's parameters()", model.parameters());
  CHECK_REFUSED("merge()", model.state_dict());
  CHECK(lora.state_dict().at("scale").item() == 4);
  CHECK_FALSE(allclose(after, before));
  lora.merge();
  CHECK_CLOSE(model(), after);
  CHECK_CLOSE(model.layer.linear1.weight, model.state_dict().at("layer.linear1.weight"));
  {
    nn::LoRA passing(model, 1);
    fill(passing, f32);
  }
  CHECK_CLOSE(model(), after);
}
