// What ports of PyTorch programs lean on.
#include <spool/data.hpp>

#include "../../examples/ports/gpt.hpp"
#include "support.hpp"

namespace {

struct Tower : nn::Module {
  nn::Parameter scale{ones({4})};
  nn::Sequential<> mlp{nn::Linear(4, 3), nn::BatchNorm1d(3)};
  nn::ModuleList<nn::TransformerEncoderLayer> encoder;
  nn::GRU gru{4, 2};

  Tower() { encoder.emplace_back(4, 2, nn::TransformerOptions{.dim_feedforward = 8}); }
  void visit(nn::Visitor& v) override {
    v("scale", scale);
    v("mlp", mlp);
    v("encoder", encoder);
    v("gru", gru);
  }
};

}  // namespace

TEST_CASE("the port of nanoGPT has PyTorch's loss at each of 20 steps") {
  for (const DType dtype : {f32, f64}) {
    gpt::GPT model({.vocab_size = 13, .block_size = 8, .n_layer = 2, .n_head = 2, .n_embd = 16});
    fill(model, dtype);
    optim::AdamW optimizer = model.configure_optimizer(0.01);
    const Tensor text = (6.4 * (wave({100}) + 1)).to(DType::Int64);
    std::vector<double> losses(20);
    for (size_t step = 0; step < losses.size(); ++step)
      losses[step] = model.train_step(optimizer, text, arange(4) * 17 + step);
    CHECK_CLOSE(tensor(losses), reference("gpt").at("losses"), tolerance(dtype));
  }
}

TEST_CASE("modules are listed parents first, and applied to children first") {
  Tower model;
  std::string names;
  for (const auto& [name, module] : model.named_modules()) names += name + " ";
  CHECK(names.starts_with(" mlp mlp.0 mlp.1 encoder encoder.0 encoder.0.self_attn "));
  std::vector<nn::Module*> order;
  model.apply([&](nn::Module& module) { order.push_back(&module); });
  CHECK((order.size() == model.named_modules().size() && order.back() == &model));
  int linears = 0;
  model.apply<nn::Linear>([&](nn::Linear& /*layer*/) { ++linears; });
  CHECK(linears == 4);
  CHECK(model.named_parameters()[0].second.requires_grad());
}

TEST_CASE("a Parameter prints, and step() notices one that visit leaves out") {
  const nn::Parameter forgotten(ones({2}));
  nn::Linear layer(2, 1);
  optim::SGD optimizer(layer.parameters());
  layer(forgotten).backward();
  CHECK_REFUSED("visit", optimizer.step());
  CHECK(fmt::format("{}", forgotten) == to_string(forgotten));
}

TEST_CASE("a layer's error names the innermost member, by the fullest name that it was given") {
  Tower model;
  model.eval();
  model.encoder[0].eval();
  model.encoder[0].linear1.weight = zeros({8, 5});
  CHECK_REFUSED("(in encoder.0.linear1)", model.encoder[0](ones({2, 4})));
  CHECK_REFUSED("(in encoder.0.self_attn)", model.encoder[0](ones({2, 5})));
  CHECK_REFUSED("(in mlp.0)", model.mlp(nn::pack_sequence({ones({2, 5})})));
  CHECK_REFUSED("got 5 (in gru)", model.gru(ones({2, 5})));
}

TEST_CASE("a Sequential without types runs and names its stages as one with types does") {
  nn::GRU gru(3, 2, {.bidirectional = true});
  nn::Linear head(4, 2);
  const nn::Sequential typed{gru, nn::Tanh(), head};
  nn::Sequential<> erased{std::ref(gru)};
  erased.append(nn::Tanh(), std::ref(head));
  const nn::PackedSequence batch = nn::pack_sequence({wave({2, 3}, 0, f32), wave({4, 3}, 1, f32)});
  CHECK_CLOSE(erased(batch).data(), typed(batch).data());
  CHECK_CLOSE(erased(batch.data()), typed(batch.data()));
  CHECK(erased.state_dict().contains("2.weight"));
  const nn::Sequential<> pooled{std::ref(gru), nn::LastTimeStep()};
  CHECK_CLOSE(pooled(batch.data()), gru(batch.data()).last_hidden());
  CHECK_REFUSED("changed the kind", pooled(batch));
  CHECK_REFUSED("same call", erased.append(nn::LastTimeStep()));
}

TEST_CASE("layer_norm and conv1d give what their layers do") {
  const nn::PackedSequence batch = nn::pack_sequence({leaf({2, 4}), leaf({5, 4}, 1)});
  nn::LayerNorm norm(4);
  const nn::Conv1dOptions options{.stride = 2, .padding = 1, .groups = 2};
  nn::Conv1d conv(4, 6, 3, options);
  const Tensors gains = fill(norm), filters = fill(conv);
  CHECK_CLOSE(values_and_gradients({layer_norm(batch, 4, {norm.weight, norm.bias}).data()}, gains),
              values_and_gradients({norm(batch).data()}, gains));
  CHECK_CLOSE(
      values_and_gradients({conv1d(batch, conv.weight, conv.bias, options).data()}, filters),
      values_and_gradients({conv(batch).data()}, filters));
  CHECK_REFUSED("fewer dims", nn::functional::layer_norm(batch, {7, 4}));
  CHECK_REFUSED("a bias of shape [6]", conv1d(batch, conv.weight, norm.bias, options));
}

TEST_CASE("an averaged model follows weights and buffers, and resumes") {
  nn::BatchNorm1d model(1), mean(1), smooth(1), resumed(1), part(1, {.affine = false});
  optim::AveragedModel equal_shares(mean);
  const optim::AveragedModelOptions options{.decay = 0.75, .use_buffers = true};
  optim::AveragedModel moving(smooth, options), later(resumed, options);
  for (const double value : {4, 8, 0}) {
    later.load_state_dict(moving.state_dict());
    for (const auto& [name, tensor] : model.state_dict()) tensor.fill_(value);
    for (auto* average : {&equal_shares, &moving, &later}) average->update_parameters(model);
  }
  CHECK_CLOSE(cat({mean.weight, mean.running_var}), tensor({4, 0}));
  CHECK_CLOSE(cat({smooth.weight, smooth.running_var, resumed.bias}), full({3}, 3.75));
  CHECK(smooth.num_batches_tracked.item() == 0);
  CHECK_REFUSED("decay was", equal_shares.load_state_dict(moving.state_dict()));
  CHECK_REFUSED("has 5 tensors", optim::AveragedModel(part).update_parameters(model));
  CHECK_REFUSED("a second model", moving.update_parameters(smooth));
  CHECK_REFUSED("of shape [1]", moving.update_parameters(nn::BatchNorm1d(2)));
}

TEST_CASE("OneCycleLR moves the rate and the momentum as PyTorch's does, also when resumed") {
  const auto run = [](const auto& make, const optim::OneCycleLROptions& options) {
    const Tensor w = leaf({19});
    TensorDict optimizer_state, schedule_state;
    for (int64_t step = 0; step < 10; ++step) {
      auto optimizer = make(w);
      optim::OneCycleLR schedule(optimizer, 0.1, 10, options);
      if (step > 0) {
        optimizer.load_state_dict(optimizer_state);
        schedule.load_state_dict(schedule_state);
      }
      optimizer.zero_grad();
      sum(w * w * wave({19}, step)).backward();
      optimizer.step();
      schedule.step();
      optimizer_state = optimizer.state_dict();
      schedule_state = schedule.state_dict();
      if (step == 9) CHECK_REFUSED("step 11 of 10", schedule.step());
    }
    return w;
  };
  const TensorDict expected = reference("optimizers");
  CHECK_CLOSE(run([](const Tensor& w) { return optim::AdamW({w}); }, {}),
              expected.at("one cycle/adamw"));
  CHECK_CLOSE(run([](const Tensor& w) { return optim::SGD({w}, {.momentum = 0.5}); },
                  {.pct_start = 0.45, .anneal_strategy = optim::AnnealStrategy::Linear}),
              expected.at("one cycle/sgd"));
  CHECK_REFUSED("no momentum", run([](const Tensor& w) { return optim::SGD({w}); }, {}));
}

TEST_CASE("batches and a cell's state can be reordered with the beams") {
  const Tensors rows{wave({2, 3}), wave({0, 3}), wave({4, 3}, 1)};
  const Ints order{2, 2, 1, 0};
  const Tensors expected{rows[2], rows[2], rows[1], rows[0]};
  CHECK_CLOSE(cat(nn::unpack_sequence(nn::pack_sequence(rows).select(order))), cat(expected));
  for (const nn::PadOptions& layout :
       {nn::PadOptions{}, nn::PadOptions{.batch_first = true, .padding_side = nn::Side::Left}})
    CHECK_CLOSE(cat(nn::unpad_sequence(nn::pad_sequence(rows, layout).select(order))),
                cat(expected));
  CHECK_CLOSE(nn::LSTMState{rows[2], rows[2]}.select(order).c, rows[2][order]);
  CHECK_REFUSED("index 3", nn::pack_sequence(rows).select({3}));
}

TEST_CASE("a TensorDataset batches rows, and clip_grad_value_ clamps") {
  const Tensor x = wave({3, 2}), w = leaf({2});
  const data::TensorDataset rows(x, arange(3));
  for (const auto& [inputs, labels] : data::DataLoader(rows, {.batch_size = 2}))
    CHECK_CLOSE(inputs, x[labels]);
  CHECK_REFUSED("numbers of rows", data::TensorDataset(x, w));
  sum(w * tensor({-3.0, 0.25})).backward();
  optim::clip_grad_value_({w}, 1);
  CHECK_CLOSE(w.grad(), tensor({-1.0, 0.25}));
}

TEST_CASE("clip_grad_value_ clamps a sparse row's sum, and not each use of the row") {
  const nn::Embedding table(3, 1, {.sparse = true});
  sum(table(tensor({2, 2, 2})) * 0.75).backward();
  optim::clip_grad_value_(table.parameters(), 1);
  CHECK_CLOSE(table.weight.grad(), tensor({0.0, 0.0, 1.0}).view({3, 1}));
}
