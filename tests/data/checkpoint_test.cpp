#include <spool/data.hpp>

#include "support.hpp"

namespace {

template <class Optimizer>
struct Run {
  explicit Run(int64_t width = 3)
      : model(nn::Linear(2, width), nn::BatchNorm(width), nn::Dropout(0.3)) {
    optimizer.add_param_group({unused}, {.lr = 0.5});
  }

  void steps(int count) {
    while (count-- > 0) {
      optimizer.zero_grad();
      const Tensor loss = mean(pow(model(randn({4, 2})), 2));
      loss.backward();
      optimizer.step();
      schedule.step();
      plateau.step(loss.item());
    }
  }

  std::vector<data::Part> parts() {
    return {{"model", model},
            {"optimizer", optimizer},
            {"schedule", schedule},
            {"plateau", plateau},
            {"own", own}};
  }

  Tensor everything() {
    Tensors all;
    for (const data::Part& part : parts()) {
      for (const auto& [name, tensor] : part.get()) all.push_back(tensor.to(f64));
    }
    return flat(all);
  }

  nn::Sequential<nn::Linear, nn::BatchNorm, nn::Dropout> model;
  Tensor unused = leaf({2});
  Optimizer optimizer{model.parameters()};
  optim::CosineAnnealingLR schedule{optimizer, 9};
  optim::ReduceLROnPlateau plateau{optimizer, {.patience = 1}};
  TensorDict own;
};

/// A part that only looks on, whenever it is loaded.
struct Onlooker {
  static TensorDict state_dict() { return {}; }
  void load_state_dict(const TensorDict& /*state*/) const { look(); }
  std::function<void()> look;
};

}  // namespace

TEST_CASE_TEMPLATE("a restored run goes on exactly", Optimizer, optim::SGD, optim::AdamW,
                   optim::RMSprop) {
  const TemporaryFolder folder;
  Run<Optimizer> first;
  first.own["best"] = tensor(0.5);
  first.steps(3);
  data::save_checkpoint(folder / "run", first.parts(), {{"data", "a"}});
  first.steps(4);

  Run<Optimizer> second;
  second.steps(1);
  data::load_checkpoint(folder / "run", second.parts(), {{"data", "a"}});
  second.steps(4);
  CHECK_CLOSE(second.everything(), first.everything(), 0);
}

TEST_CASE("a checkpoint that does not fit changes nothing") {
  const TemporaryFolder folder;
  Run<optim::Adam> saved;
  saved.steps(1);
  data::save_checkpoint(folder / "run", saved.parts());
  Run<optim::RMSprop> other;
  const Tensor before = other.everything();
  CHECK_REFUSED("was Adam, and is now RMSprop",
                data::load_checkpoint(folder / "run", other.parts()));
  CHECK_CLOSE(other.everything(), before, 0);
  CHECK_REFUSED("misshapen: 0.bias",
                data::load_checkpoint(folder / "run", Run<optim::Adam>(4).parts()));
  CHECK_REFUSED("data was not set, and is now b",
                data::load_checkpoint(folder / "run", saved.parts(), {{"data", "b"}}));
  data::save_safetensors(folder / "run", {},
                         {{"format", "spool-checkpoint"}, {"format_version", "4"}});
  CHECK_REFUSED("format version 4", data::load_checkpoint(folder / "run", saved.parts()));
}

TEST_CASE("a checkpoint that the last part refuses, or that is damaged, changes nothing") {
  const TemporaryFolder folder;
  Run<optim::Adam> run;
  run.own["best"] = tensor(0.5);
  run.steps(1);
  data::save_checkpoint(folder / "run", run.parts());
  run.steps(2);
  const Tensor before = run.everything();
  const Tensor best = run.own["best"];

  Onlooker refuser{[] { fail("not today"); }};
  std::vector<data::Part> parts = run.parts();
  parts.emplace_back("refuser", refuser);
  CHECK_REFUSED("not today", data::load_checkpoint(folder / "run", parts));
  std::fstream(folder / "run").seekp(-4, std::ios::end) << "junk";
  CHECK_REFUSED("does not match its checksum", data::load_checkpoint(folder / "run", run.parts()));
  CHECK_CLOSE(run.everything(), before, 0);
  CHECK(run.own["best"].is(best));
}

TEST_CASE("a part that refuses when it is half loaded is put back") {
  struct Pair {
    TensorDict state_dict() const { return {{"first", first}, {"second", second}}; }
    void load_state_dict(const TensorDict& state) const {
      first.copy_(state.at("first"));
      second.copy_(state.at("second"));
    }
    Tensor first;
    Tensor second;
  };
  const TemporaryFolder folder;
  Pair saved{ones({2}), ones({3})};
  data::save_checkpoint(folder / "run", {{"pair", saved}});
  Pair other{zeros({2}), zeros({4})};
  CHECK_REFUSED("pair", data::load_checkpoint(folder / "run", {{"pair", other}}));
  CHECK(ints(other.first) == Ints{0, 0});
}

TEST_CASE("a load makes no copy of the weights or of the optimizer's state") {
  const TemporaryFolder folder;
  nn::Linear model(100, 100, {.bias = false});
  optim::Adam saved(model.parameters());
  model.weight.set_grad(ones({100, 100}));
  saved.step();
  data::save_checkpoint(folder / "run", {{"model", model}, {"optimizer", saved}});
  const Tensor weight = model.weight.detach().clone();
  nn::init::zeros_(model.weight);

  optim::Adam optimizer(model.parameters());
  const int64_t before = memory_in_use();
  int64_t most = 0;
  bool saw_weights = false;
  Onlooker onlooker{[&] {
    most = std::max(most, memory_in_use() - before);
    saw_weights = equal(model.weight, weight);
  }};
  data::load_checkpoint(folder / "run",
                        {{"model", model}, {"optimizer", optimizer}, {"onlooker", onlooker}});
  CHECK(most < 2 * 40'000 + 1000);  // Adam's two averages
  CHECK(saw_weights);
}

TEST_CASE("a checkpoint loads into another dtype, and through a module's own load_state_dict") {
  struct Counting : nn::Linear {
    using Linear::Linear;
    void load_state_dict(const TensorDict& state) {
      loaded += std::ssize(state);
      Linear::load_state_dict(state);
    }
    int64_t loaded = 0;
  };
  const TemporaryFolder folder;
  nn::Linear saved(2, 3);
  data::save_checkpoint(folder / "run", {{"model", saved}});
  nn::Linear wide(2, 3);
  wide.to(f64);
  data::load_checkpoint(folder / "run", {{"model", wide}});
  CHECK_CLOSE(wide.weight, saved.weight.to(f64), 0);
  Counting counting(2, 3);
  data::load_checkpoint(folder / "run", {{"model", counting}});
  CHECK(counting.loaded == 2);
}
