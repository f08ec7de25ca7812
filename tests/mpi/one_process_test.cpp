// However the gradients travel, a job must train as one process does on the joined batches.
#include "fused/sparse.hpp"
#include "mpi/job.hpp"
#include "parallel/handover.hpp"
#include "parallel/shares.hpp"

namespace {

// On up to three ranks, a matrix of this size travels alone and can be split, in uneven shares.
constexpr int64_t words = 131;
constexpr int64_t width = 97;

struct Branching : nn::Module {
  nn::Embedding embed;
  nn::Embedding rare{50, width, {.sparse = true}};
  nn::Linear up{width, words};
  nn::Linear down{words, width};
  nn::Linear side{width, words};
  nn::Linear unused{width, words};
  nn::Linear frozen{width, words};

  /// `embed` is also the head, so its gradient is dense even if it is `sparse`.
  explicit Branching(bool sparse = false) : embed(words, width, {.sparse = sparse}) {
    const GeneratorScope scope{Generator(0)};
    to(f64);
    for (const Tensor& weight : parameters()) nn::init::uniform_(weight, -0.2, 0.2);
    frozen.requires_grad_(false);
  }
  void visit(nn::Visitor& v) override {
    v("embed", embed);
    v("rare", rare);
    v("up", up);
    v("down", down);
    v("side", side);
    v("unused", unused);
    v("frozen", frozen);
  }
  Tensors dense() const {
    Tensors all = parameters();
    std::erase_if(all, [&](const Tensor& weight) { return weight.is(rare.weight); });
    return all;
  }

  /// Which layers a sample goes through, and in which order, depends on its number.
  nn::LossParts loss(int64_t sample) const {
    const Tensor ids = tensor(Ints(1 + sample % 3, sample * 7 % 50));
    Tensor x = embed(ids);
    if (sample % 4 != 1) x = x + rare(ids);
    if (sample % 3 == 0) x = down(tanh(side(down(tanh(up(x))))));
    if (sample % 3 == 1)
      x = checkpoint([&](const Tensor& y) { return down(up(down(side(y)))); }, x);
    return nn::cross_entropy_parts(linear(x, embed.weight) + frozen(x), ids + sample % 5);
  }
  /// Of every `stride`th sample from `first` to `stop`.
  nn::LossParts loss(int64_t first, int64_t stop, int64_t stride) const {
    nn::LossParts total;
    for (int64_t sample = first; sample < stop; sample += stride) total += loss(sample);
    return total;
  }
};

/// Its step depends on a whole parameter's norm, so it cannot work on a share.
struct Normalised : optim::Optimizer {
  explicit Normalised(const Tensors& parameters) {
    add_group(parameters, 0.1, {},
              [](const Update& u) { u.parameter.sub_(u.gradient * u.lr / norm(u.gradient)); });
  }
};

enum class Rule : uint8_t { AdamW, Sgd, RmsProp, Own };

std::unique_ptr<optim::Optimizer> optimizer_for(Rule rule, const Tensors& weights) {
  if (rule == Rule::Own) return std::make_unique<Normalised>(weights);
  if (rule == Rule::Sgd)
    return std::make_unique<optim::SGD>(weights, optim::SGDOptions{.lr = 0.1, .momentum = 0.9});
  if (rule == Rule::AdamW) {
    return std::make_unique<optim::AdamW>(
        weights, optim::AdamOptions{.lr = 0.01, .eps = 1e-4, .amsgrad = true});
  }
  return std::make_unique<optim::RMSprop>(
      weights, optim::RMSpropOptions{.lr = 1e-3, .eps = 1e-4, .momentum = 0.5, .centered = true});
}

enum class Way : uint8_t { Alone, Whole, Split };

struct Training {
  explicit Training(Way way, Rule rule = Rule::AdamW, bool sparse = false)
      : model(sparse), optimizer(optimizer_for(rule, model.dense())) {
    if (way != Way::Alone)
      parallel.emplace(world(), model,
                       mpi::DataParallelOptions{.split_updates = way == Way::Split});
  }

  nn::LossParts own_loss(int64_t first, int64_t count) const {
    return parallel ? model.loss(first + world().rank(), first + count, world().size())
                    : model.loss(first, first + count, 1);
  }
  void backward(int64_t first, int64_t count) const {
    const nn::LossParts loss = own_loss(first, count);
    parallel ? void(parallel->backward(loss)) : loss.mean().backward();
  }
  void update() {
    norms.push_back(optim::clip_grad_norm_(model.parameters(), 0.5));
    optimizer->step();
    by_rows.step();
    schedule.step();
    model.zero_grad();
  }
  /// Some batches leave ranks without a sample, and some steps add up two.
  void train(int64_t first_step, int64_t stop) {
    for (int64_t step = first_step; step < stop; ++step) {
      backward(5 * step, step % 2 == 0 ? 4 : 1);
      if (step % 3 == 2) backward(step, 2);
      update();
    }
  }
  std::vector<data::Part> parts() {
    return {{"model", model}, {"dense", *optimizer}, {"rows", by_rows}, {"schedule", schedule}};
  }

  Branching model;
  std::unique_ptr<optim::Optimizer> optimizer;
  optim::SparseAdam by_rows{model.rare.parameters(), {.lr = 0.01, .eps = 1e-4}};
  optim::CosineAnnealingLR schedule{*optimizer, 8};
  std::optional<mpi::DataParallel> parallel;
  std::vector<double> norms;
};

void check_same(const Training& job, const Training& alone) {
  const Tensor weights = flat(job.model.parameters());
  CHECK_CLOSE(weights, flat(alone.model.parameters()));
  CHECK(equal(world().broadcast({{"", weights}}).at(""), weights));
  const TensorDict state = job.optimizer->state_dict();
  for (const auto& [key, expected] : alone.optimizer->state_dict())
    CHECK_CLOSE(state.at(key).to(f64), expected.to(f64));
}

/// `f` trains, once alone and once in each way.
void check_each_way(const std::function<void(Training&)>& f, Rule rule = Rule::AdamW,
                    bool sparse = false) {
  Training alone(Way::Alone, rule, sparse);
  f(alone);
  for (const Way way : {Way::Whole, Way::Split}) {
    Training job(way, rule, sparse);
    f(job);
    check_same(job, alone);
    CHECK_CLOSE(tensor(job.norms), tensor(alone.norms));
  }
}

}  // namespace

TEST_CASE("each optimizer, with clipping, a schedule, tied weights and tapes that differ") {
  for (const Rule rule : {Rule::AdamW, Rule::Sgd, Rule::RmsProp, Rule::Own}) {
    check_each_way(
        [](Training& run) {
          run.train(0, 6);
          CHECK_GT(run.norms[0], 0.5);
        },
        rule, rule == Rule::Sgd);
  }
}

TEST_CASE("micro-batches that are summed once") {
  check_each_way([](Training& run) {
    for (int64_t step = 0; step < 2; ++step) {
      const std::array parts{run.own_loss(step, 3), run.own_loss(10 + step, 1)};
      const double own = parts[0].weight + parts[1].weight;
      const double total = run.parallel ? world().sum(own) : own;
      for (const nn::LossParts& part : parts) {
        if (part.sum.defined()) (part.sum / total).backward();
      }
      if (run.parallel) run.parallel->all_reduce_gradients();
      run.update();
    }
  });
}

TEST_CASE("gradients may be read, changed and added to before the step") {
  check_each_way([](Training& run) {
    run.train(0, 1);
    run.backward(0, 4);
    if (run.parallel) run.parallel->gather_gradients();
    CHECK_FALSE(run.model.unused.weight.grad().defined());
    CHECK_FALSE(run.model.frozen.weight.grad().defined());
    run.model.up.weight.grad().mul_(3);
    sum(run.model.side.weight * run.model.side.weight).backward();  // the same on every rank
    run.update();
    run.train(2, 3);
  });
}

TEST_CASE("a pass inside the pass adds to gradients that have already been sent") {
  for (const bool split : {false, true}) {
    Branching model;
    const mpi::DataParallel parallel(world(), model, {.split_updates = split});
    const Tensor extra = sum(model.up.weight) + sum(model.unused.weight);
    const Tensor early = model.embed.weight * 1;
    if (world().is_root()) {
      early.register_hook([&](const Tensor&) {
        extra.backward();
        return Tensor();
      });
    }
    parallel.backward({sum(early) + sum(model.up.weight), 1});
    parallel.gather_gradients();
    CHECK_CLOSE(model.up.weight.grad(), full({words, width}, 2, f64));
    CHECK_CLOSE(model.unused.weight.grad(), ones({words, width}, f64));
  }
}

TEST_CASE("after an error in every rank's pass, the job goes on") {
  check_each_way([](Training& run) {
    const Tensor early = run.model.embed.weight * 1;
    early.register_hook([](const Tensor&) -> Tensor { fail("bad batch"); });
    nn::LossParts loss = run.own_loss(0, 6);
    loss += {sum(early), 1};
    CHECK_REFUSED("bad batch",
                  run.parallel ? void(run.parallel->backward(loss)) : loss.mean().backward());
    run.model.zero_grad();
    run.train(0, 2);
  });
}

TEST_CASE("parameters' hooks run in one order on all ranks, and see each other's gradients") {
  const auto events_of = [](bool together) {
    Branching model;
    const mpi::DataParallel parallel(world(), model);
    const Tensors weights{model.up.weight, model.side.weight};
    std::string events;
    for (const size_t i : {0, 1}) {
      weights[i].register_hook([&, i](const Tensor&) {
        events += fmt::format("{} {}, ", i, weights[1 - i].grad().defined());
        return Tensor();
      });
    }
    const size_t first = together ? world().rank() % 2 : 0;
    const Tensor early = sum(weights[first]);
    const Tensor loss = early + sum(weights[1 - first]);
    together ? void(parallel.backward({loss, 1})) : loss.backward();
    CHECK_CLOSE(weights[0].grad(), ones({words, width}, f64));
    return events;
  };
  CHECK_EQ(events_of(true), events_of(false));
}

TEST_CASE("a rank holds its share of a split gradient, and the rows of a sparse one") {
  Training job(Way::Split);
  job.backward(0, 4);
  const int64_t share = gradient_share(job.model.up.weight).values.numel();
  CHECK_LE(share, words * width / world().size() + 1);
  CHECK_EQ(world().sum(static_cast<double>(share)), words * width);
  CHECK_EQ(ints(row_gradient("test", job.model.rare.weight).rows), Ints{0, 14, 21});
}

TEST_CASE("what is written to a sparse gradient's other rows is summed too") {
  nn::Embedding table(4, 1, {.sparse = true});
  const mpi::DataParallel parallel(world(), table);
  sum(table(tensor({1}))).backward();
  if (world().is_root()) table.weight.grad().add_(10);
  parallel.all_reduce_gradients();
  CHECK_CLOSE(flatten(table.weight.grad()), tensor({0.0, 1.0, 0.0, 0.0}) * world().size() + 10);
}

TEST_CASE("a checkpoint of split updates resumes in any way, and one process's resumes split") {
  const TemporaryFolder folder;
  Training unbroken(Way::Split);
  unbroken.train(0, 3);
  mpi::save_checkpoint(world(), folder / "job", unbroken.parts());
  unbroken.train(3, 5);
  Training alone(Way::Alone);
  alone.train(0, 3);
  data::save_checkpoint(folder / "alone", alone.parts());
  alone.train(3, 5);

  for (const std::string file : {"job", "alone"}) {
    for (const Way way : {Way::Alone, Way::Whole, Way::Split}) {
      Training resumed(way);
      resumed.train(7, 8);  // so that the load replaces split state
      mpi::load_checkpoint(world(), folder / file, resumed.parts());
      resumed.train(3, 5);
      check_same(resumed, alone);
      if (file == "job" && way == Way::Split)
        CHECK(equal(flat(resumed.model.parameters()), flat(unbroken.model.parameters())));
    }
  }
}

TEST_CASE("without split updates, the root alone may read gradients and state") {
  Training job(Way::Whole);
  Training alone(Way::Alone);
  for (Training* run : {&job, &alone}) {
    run->train(0, 1);
    run->backward(0, 4);
  }
  if (!world().is_root()) return;
  CHECK_CLOSE(job.model.up.weight.grad(), alone.model.up.weight.grad());
  CHECK_CLOSE(job.optimizer->state_dict().at("state.0.exp_avg"),
              alone.optimizer->state_dict().at("state.0.exp_avg"));
}

TEST_CASE("a gradient is handed over as soon as its last use is passed") {
  const Tensors weights{leaf({2}, 0), leaf({2}, 1), leaf({2}, 2), leaf({2}, 3)};
  const Tensor hidden = weights[0] * weights[2];
  const Tensor loss = sum(hidden * weights[1] + weights[2]);
  const std::vector<uint64_t> uses = last_uses(loss, weights);
  CHECK_EQ(uses[3], 0);
  std::string events;
  hidden.register_hook([&](const Tensor&) {
    events += "hidden ";
    return Tensor();
  });
  Tensors taken(3);
  std::vector<Handover> handovers;
  for (const size_t i : {1, 0, 2}) {
    handovers.push_back({weights[i], [&, i] {
                           events += fmt::format("{} ", i);
                           taken[i] = take_gradient(weights[i]);
                         }});
  }
  backward_with(loss, handovers);
  CHECK_EQ(events, "1 hidden 2 0 ");
  CHECK_CLOSE(taken[2], weights[0] * weights[1] + 1);
  CHECK_FALSE(weights[2].grad().defined());
}
