#include <cmath>

#include "mpi/job.hpp"

namespace {

using Sample = std::pair<Tensor, Tensor>;
using Batch = std::pair<nn::PackedSequence, nn::PackedSequence>;

/// 13 sequences of 0 to 8 tokens, so that batches of 6 end with one of 1.
std::vector<Sample> sentences() {
  const GeneratorScope scope(Generator(1));
  std::vector<Sample> samples;
  for (int64_t i = 0; i < 13; ++i) {
    const int64_t length = i * 5 % 9;
    const Tensor tags = randint(3, {length});
    samples.emplace_back(randint(10, {length}), masked_fill(tags, rand({length}) < 0.2, -100));
  }
  return samples;
}

struct Tagger : nn::Module {
  nn::Embedding embed{10, 4};
  nn::LSTM lstm{4, 5, {.bidirectional = true}};
  nn::Dropout drop;
  nn::Linear head{10, 3};
  nn::Linear unused{2, 2};

  explicit Tagger(uint64_t seed, double dropout = 0) : drop(dropout) {
    const GeneratorScope scope{Generator(seed)};
    to(f64);
    for (const Tensor& weight : parameters()) nn::init::uniform_(weight, -0.5, 0.5);
  }
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("lstm", lstm);
    v("drop", drop);
    v("head", head);
    v("unused", unused);
  }
  nn::LossParts loss(const Batch& batch) const {
    return nn::cross_entropy_parts(head(drop(lstm(embed(batch.first)).output)), batch.second,
                                   {.weight = tensor({0.5, 1.0, 3.0}, f64)});
  }
};

const data::DataLoaderOptions in_sixes{.batch_size = 6, .shuffle = true, .seed = 3};

/// A job that trains a Tagger.
struct Run {
  explicit Run(uint64_t seed, double dropout = 0) : model(seed, dropout) {}

  std::vector<data::Part> parts() {
    return {{"model", model}, {"optimizer", optimizer}, {"loader", loader}};
  }

  /// Calls `after_step` until there have been `steps`, and gives their losses.
  std::vector<double> train(
      size_t steps, const std::function<void(size_t)>& after_step = [](size_t) {}) {
    std::vector<double> losses;
    while (true) {
      for (const auto& share : loader) {
        optimizer.zero_grad();
        losses.push_back(parallel.backward(share ? model.loss(*share) : nn::LossParts{}));
        optimizer.step();
        after_step(losses.size());
        if (losses.size() == steps) return losses;
      }
    }
  }

  Tagger model;
  mpi::DataParallel parallel{world(), model};
  optim::AdamW optimizer{model.parameters(), {.lr = 0.05}};
  decltype(mpi::data_loader(world(), sentences(), in_sixes, data::PackCollate{})) loader =
      mpi::data_loader(world(), sentences(), in_sixes, data::PackCollate{});
};

}  // namespace

TEST_CASE("20 steps on any number of ranks match one process") {
  Run run(world().rank());  // the root's weights win
  const std::vector<double> losses = run.train(20);

  Tagger alone(0);
  optim::AdamW optimizer(alone.parameters(), {.lr = 0.05});
  data::DataLoader loader(sentences(), in_sixes, data::PackCollate{});
  std::vector<double> expected;
  while (expected.size() < 20) {
    for (const Batch& batch : loader) {
      optimizer.zero_grad();
      const Tensor loss = alone.loss(batch).mean();
      loss.backward();
      optimizer.step();
      expected.push_back(loss.item());
      if (expected.size() == 20) break;
    }
  }
  CHECK_CLOSE(tensor(losses), tensor(expected), 1e-9);
  CHECK_CLOSE(flat(run.model.parameters()), flat(alone.parameters()), 1e-9);
  CHECK_FALSE(run.model.unused.weight.grad().defined());
  CHECK(equal(world().broadcast({{"", flat(run.model.parameters())}}).at(""),
              flat(run.model.parameters())));
}

TEST_CASE("step refuses a gradient that the ranks have not summed") {
  if (world().size() == 1) return;
  nn::Linear model(1, 1);
  const Tensor outside = zeros({}).requires_grad_();
  const auto loss = [&] {
    return sum(model(full({1}, 1.0 + 2 * world().rank()))) + outside * (1 + world().rank());
  };
  optim::SGD optimizer(model.parameters());
  optim::SGD second({outside}, {.lr = 1});
  {
    const mpi::DataParallel parallel(world(), model);
    loss().backward();
    CHECK_REFUSED("DataParallel::backward, or all_reduce_gradients", optimizer.step());
    CHECK_REFUSED("only this rank's", optimizer.state_dict());
    parallel.all_reduce_gradients();
    CHECK_NOTHROW(optimizer.step());

    second.zero_grad();
    parallel.backward({loss(), 1});
    CHECK_REFUSED("outside its module", second.step());
    world().all_reduce(outside.grad());
    second.step();
    CHECK(outside.item() == doctest::Approx(-0.5 * static_cast<double>(1 + world().size())));

    second.zero_grad();
    (outside * world().rank()).backward();  // a rank's own affair
    CHECK_NOTHROW(second.step());
  }
  loss().backward();
  CHECK_NOTHROW(optimizer.step());
}

TEST_CASE("the gradient is the joined batch's, not a mean of means") {
  nn::Linear logits(1, 2);
  nn::init::zeros_(logits.bias);
  const mpi::DataParallel parallel(world(), logits);
  const auto loss_for = [&](const Tensor& targets) {
    return nn::cross_entropy_parts(logits(zeros({targets.numel(), 1})), targets);
  };
  const auto step = [&] {
    nn::LossParts loss;
    if (world().is_root()) loss += loss_for(tensor({0}));
    if (world().rank() + 1 == world().size()) loss += loss_for(tensor({1, 1, 1}));
    return parallel.backward(loss);
  };
  CHECK_EQ(step(), doctest::Approx(std::log(2)));
  CHECK_CLOSE(logits.bias.grad(), tensor({0.25, -0.25}));
  step();  // gradients add up, as ever
  CHECK_CLOSE(logits.bias.grad(), tensor({0.5, -0.5}));
  CHECK_EQ(parallel.backward({}), 0);
  CHECK_CLOSE(logits.bias.grad(), tensor({0.5, -0.5}));
}

TEST_CASE("ranks may use different parameters, and run out of batches at different steps") {
  nn::ModuleList<nn::Linear> heads;
  for (int64_t rank = 0; rank < world().size(); ++rank)
    heads.emplace_back(1, 1).to(rank == 1 ? f64 : f32);
  const mpi::DataParallel parallel(world(), heads);
  const nn::Linear& own = heads[world().rank()];
  data::DataLoader loader(Tensors(world().rank() + 1, ones({1}, own.weight.dtype())));
  int64_t step = 0;
  for (auto batch = loader.begin(); world().any(batch != loader.end()); ++step, ++batch) {
    heads.zero_grad();
    parallel.backward(batch != loader.end() ? nn::LossParts{sum(own(*batch)), 1} : nn::LossParts{});
    for (int64_t rank = 0; rank < world().size(); ++rank) {
      const Tensor gradient = heads[rank].bias.grad();
      CHECK_EQ(gradient.defined(), rank >= step);
      if (gradient.defined())
        CHECK_EQ(gradient.item(), doctest::Approx(1 / static_cast<double>(world().size() - step)));
    }
  }
  CHECK_EQ(step, world().size());
}

TEST_CASE("ranks draw alike until the first step, and apart after it") {
  nn::Linear model(1, 1);
  const mpi::DataParallel parallel(world(), model);
  manual_seed(0);
  const auto draws_as_root = [] {
    const Tensor x = randn({4});
    return equal(world().broadcast({{"", x}}).at(""), x);
  };
  CHECK(draws_as_root());
  parallel.backward({});
  CHECK_EQ(draws_as_root(), world().is_root());
}

TEST_CASE("a gradient that was there before becomes the ranks' mean") {
  nn::Linear model(1, 1);
  const mpi::DataParallel parallel(world(), model);
  sum(model.bias * world().rank()).backward();
  parallel.backward({});
  CHECK_CLOSE(model.bias.grad(), tensor({static_cast<double>(world().size() - 1) / 2}));
}

TEST_CASE("a constant buffer is not written to") {
  nn::CrossEntropyLoss criterion({.weight = tensor({1.0, 2.0})});
  const mpi::DataParallel parallel(world(), criterion);
  const Tensor logits = zeros({1, 2}).requires_grad_();
  const Tensor waiting = criterion(logits, tensor({1}));
  parallel.backward({});
  waiting.backward();
  CHECK_CLOSE(logits.grad(), tensor({{0.5, -0.5}}));
}

TEST_CASE("buffers follow the root's") {
  nn::BatchNorm1d norm(2);
  const mpi::DataParallel parallel(world(), norm);
  parallel.backward({sum(norm(wave({4, 2}, world().rank(), f32))), 4});
  for (const auto& [name, tensor] : world().broadcast(norm.state_dict()))
    CHECK(equal(norm.state_dict().at(name), tensor));
}

TEST_CASE("a checkpoint resumes exactly, and loads in one process") {
  const TemporaryFolder folder;  // each rank has its own, as on machines that share no disk
  Run unbroken(0, 0.5);
  unbroken.train(10, [&](size_t step) {
    if (step == 4) mpi::save_checkpoint(world(), folder / "run", unbroken.parts());
  });
  CHECK_EQ(folder.files(), world().is_root() ? 1 : 0);

  Run resumed(9, 0.5);
  mpi::load_checkpoint(world(), folder / "run", resumed.parts());
  resumed.parallel = mpi::DataParallel(world(), resumed.model);  // the order does not matter
  const Tensor saved = flat(resumed.model.parameters());
  resumed.train(6);
  CHECK(equal(flat(resumed.model.parameters()), flat(unbroken.model.parameters())));

  Tagger alone(9);
  if (world().is_root()) {
    data::load_checkpoint(folder / "run", {{"model", alone}});
    data::save_checkpoint(folder / "alone", {{"model", alone}});
  }
  mpi::load_checkpoint(world(), folder / "alone", {{"model", alone}});
  CHECK(equal(flat(alone.parameters()), saved));
}
