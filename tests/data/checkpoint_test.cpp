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
  CHECK_REFUSED("missing: state.0.square_avg",
                data::load_checkpoint(folder / "run", other.parts()));
  CHECK_CLOSE(other.everything(), before, 0);
  CHECK_REFUSED("misshapen: 0.bias",
                data::load_checkpoint(folder / "run", Run<optim::Adam>(4).parts()));
  CHECK_REFUSED("data was not set, and is now b",
                data::load_checkpoint(folder / "run", saved.parts(), {{"data", "b"}}));
  data::save_safetensors(folder / "run", {},
                         {{"format", "spool-checkpoint"}, {"format_version", "2"}});
  CHECK_REFUSED("format version 2", data::load_checkpoint(folder / "run", saved.parts()));
}
