// A run that loads a checkpoint goes on as the unbroken run would, or is refused.
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <ranges>
#include <spool/data.hpp>
#include <sstream>
#include <thread>

#include "support.hpp"

namespace {

using data::Part;

template <class Loader>
Ints one_epoch(Loader& loader) {
  Ints seen;
  for (const Tensor& batch : loader) std::ranges::copy(ints(batch), std::back_inserter(seen));
  return seen;
}

/// As an earlier format had it.
TensorDict without(TensorDict state, const std::vector<std::string>& keys) {
  for (const std::string& key : keys) state.erase(key);
  return state;
}

/// A run whose optimizer, schedules, loader and habits all follow from a seed.
class RandomRun {
 public:
  /// `file`, if given, is loaded, with the parts in an order that follows from `order`.
  RandomRun(uint64_t seed, uint64_t order, const std::filesystem::path& file = {})
      : choices_(seed) {
    const Tensors dense = model_.get<3>().parameters();
    const Tensors table = model_.get<0>().parameters();
    switch (choices_.below(4)) {
      case 0:
        optimizer_ =
            std::make_unique<optim::SGD>(dense, optim::SGDOptions{.lr = 0.1, .momentum = 0.9});
        break;
      case 1:
        optimizer_ =
            std::make_unique<optim::Adam>(dense, optim::AdamOptions{.lr = 0.1, .amsgrad = true});
        break;
      case 2: optimizer_ = std::make_unique<optim::AdamW>(dense); break;
      default:
        optimizer_ =
            std::make_unique<optim::RMSprop>(dense, optim::RMSpropOptions{.momentum = 0.5});
    }
    by_rows_.emplace(table);
    parts_ = {{"model", model_}, {"optimizer", *optimizer_}, {"rows", *by_rows_}};
    const GeneratorScope own_draws{Generator(order)};
    const bool loads_early = !file.empty() && current_generator().below(2) == 0;
    if (loads_early) data::load_checkpoint(file, {parts_[1]});
    make_schedules();
    make_loader();
    parts_.emplace_back("progress", progress_);
    std::vector<Part> shuffled;
    for (const int64_t i : ints(randperm(std::ssize(parts_)))) {
      if (!loads_early || i != 1) shuffled.push_back(parts_[i]);
    }
    to_load_ = shuffled;
  }

  void load(const std::filesystem::path& file) const { data::load_checkpoint(file, to_load_); }

  /// Trains to the end, and saves after `save_at` batches.
  Tensor train(int64_t save_at = -1, const std::filesystem::path& file = {}) {
    const auto maybe_save = [&] {
      if (batches() == save_at) data::save_checkpoint(file, parts_);
    };
    while (batches() < 14) {
      if (peeks_) CHECK((*loader_->begin()).numel() > 0);
      bool broke = false;
      for (const Tensor& ids : *loader_) {
        learn(ids);
        broke = batches() == 14 || loader_->batches_given() == break_after_;
        if (broke) break;
        maybe_save();
      }
      if (broke) maybe_save();
    }
    return flat(model_.parameters());
  }

 private:
  int64_t batches() const { return progress_.at("batches").item<int64_t>(); }

  void make_schedules() {
    optim::Optimizer& optimizer = *optimizer_;
    if (choices_.below(2) == 0)
      schedules_.push_back(optim::LinearLR(
          optimizer,
          {.start_factor = 0.1 * static_cast<double>(choices_.below(2)), .total_iters = 3}));
    if (choices_.below(2) == 0) schedules_.push_back(optim::StepLR(optimizer, 2, {.gamma = 0.5}));
    if (choices_.below(2) == 0) schedules_.push_back(optim::CosineAnnealingLR(optimizer, 14));
    for (optim::LRScheduler& schedule : schedules_)
      parts_.emplace_back(fmt::format("schedule {}", parts_.size()), schedule);
    if (choices_.below(2) == 0)
      parts_.emplace_back(
          "plateau", plateau_.emplace(
                         optimizer, optim::ReduceLROnPlateauOptions{.factor = 0.5, .patience = 0}));
  }

  void make_loader() {
    data::DataLoaderOptions options{
        .batch_size = 3, .num_workers = choices_.below(2), .drop_last = choices_.below(2) == 0};
    const int64_t kind = choices_.below(4);
    options.shuffle = kind == 1;
    if (kind == 2) options.sampler = data::RandomSampler{.replacement = true};
    if (kind == 3) options = {.batch_sampler = data::BucketBatchSampler(ints(arange(11)), 3)};
    options.seed = choices_.next();
    parts_.emplace_back("loader", loader_.emplace(ints(arange(11)), options));
  }

  void learn(const Tensor& ids) {
    const Tensor loss = mean(pow(model_(ids) - 1, 2));
    loss.backward();
    progress_.at("batches").add_(1);
    if (batches() % micro_batches_ != 0) return;
    for (optim::Optimizer* optimizer :
         {optimizer_.get(), static_cast<optim::Optimizer*>(&*by_rows_)}) {
      optimizer->step();
      optimizer->zero_grad();
    }
    for (optim::LRScheduler& schedule : schedules_) schedule.step();
    if (plateau_) plateau_->step(loss.item());
  }

  Generator choices_;
  int64_t micro_batches_ = 1 + choices_.below(3);
  int64_t break_after_ = choices_.below(6);
  bool peeks_ = choices_.below(2) == 0;
  nn::Sequential<nn::Embedding, nn::Dropout, nn::Tanh, nn::Linear> model_{
      nn::Embedding(11, 4, {.sparse = true}), nn::Dropout(0.2), nn::Tanh(), nn::Linear(4, 2)};
  std::unique_ptr<optim::Optimizer> optimizer_;
  std::optional<optim::SparseAdam> by_rows_;
  std::vector<optim::LRScheduler> schedules_;
  std::optional<optim::ReduceLROnPlateau> plateau_;
  std::optional<data::DataLoader<Ints>> loader_;
  TensorDict progress_{{"batches", tensor(0)}};
  std::vector<Part> parts_;
  std::vector<Part> to_load_;
};

}  // namespace

TEST_CASE("a random run that is saved at a random step resumes bit for bit") {
  const TemporaryFolder folder;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    manual_seed(seed);
    const Tensor unbroken = RandomRun(seed, 0).train();
    manual_seed(seed);
    CHECK(
        equal(RandomRun(seed, 0).train(1 + Generator(~seed).below(13), folder / "run"), unbroken));
    RandomRun resumed(seed, seed, folder / "run");
    resumed.load(folder / "run");
    CHECK(equal(resumed.train(), unbroken));
  }
}

TEST_CASE("the rate resumes in any order of the parts, from an older state too") {
  const Tensors w{ones({1}).requires_grad_()};
  optim::SGD saved(w, {.lr = 1});
  optim::LinearLR warm_up(saved, {.start_factor = 0.1, .total_iters = 2});
  optim::ReduceLROnPlateau plateau(saved, {.patience = 0});
  for (int i = 0; i < 2; ++i) warm_up.step();
  for (int i = 0; i < 2; ++i) plateau.step(1);
  for (const bool older : {false, true}) {
    const auto state = [&](const auto& part) {
      return older ? without(part.state_dict(), {"rates", "settings"}) : part.state_dict();
    };
    std::array order{0, 1, 2};
    do {
      optim::SGD optimizer(w, {.lr = 1});
      optim::LinearLR first(optimizer, {.start_factor = 0.1, .total_iters = 2});
      optim::ReduceLROnPlateau second(optimizer, {.patience = 0});
      for (const int part : order) {
        if (part == 0) optimizer.load_state_dict(state(saved));
        if (part == 1) first.load_state_dict(state(warm_up));
        if (part == 2) second.load_state_dict(state(plateau));
      }
      CHECK(optimizer.lr() == doctest::Approx(0.1));
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_CASE("schedules may be made after their optimizer is loaded") {
  const Tensors w{ones({1}).requires_grad_()};
  optim::SGD saved(w, {.lr = 1});
  optim::LinearLR line(saved, {.start_factor = 0.1, .total_iters = 4});
  optim::StepLR steps(saved, 2, {.gamma = 0.5});
  for (int i = 0; i < 6; ++i) {
    line.step();
    steps.step();
  }
  optim::SGD optimizer(w, {.lr = 1});
  optimizer.load_state_dict(saved.state_dict());
  optim::LinearLR new_line(optimizer, {.start_factor = 0.1, .total_iters = 4});
  optim::StepLR new_steps(optimizer, 2, {.gamma = 0.5});
  new_line.load_state_dict(line.state_dict());
  new_steps.load_state_dict(steps.state_dict());
  CHECK(optimizer.lr() == doctest::Approx(0.125));

  saved.set_lr(0);
  optimizer.load_state_dict(saved.state_dict());
  CHECK_REFUSED("learning rate is 0", optim::StepLR(optimizer, 2).step());
}

TEST_CASE("a schedule that was not loaded with its optimizer refuses to go on") {
  const Tensors w{ones({1}).requires_grad_()};
  optim::SGD optimizer(w, {.lr = 1});
  const TensorDict warm = optimizer.state_dict();
  optim::LinearLR warm_up(optimizer, {.start_factor = 0.1, .total_iters = 2});
  const TensorDict start = optimizer.state_dict();
  optimizer.load_state_dict(warm);
  CHECK_REFUSED("load it with the optimizer", warm_up.step());
  optimizer.load_state_dict(start);
  CHECK_NOTHROW(warm_up.step());

  optim::LinearLR(optimizer, {.start_factor = 0}).get_last_lr();
  CHECK_REFUSED("learning rate is 0", optim::StepLR(optimizer, 2).step());
}

TEST_CASE("a save between micro-batches keeps the gradient so far") {
  const TemporaryFolder folder;
  const auto run = [&](bool resumes) {
    const Tensor w = zeros({}).requires_grad_();
    optim::SGD optimizer({w}, {.lr = 1});
    (1 * w).backward();
    if (resumes) (10 * w).backward();
    (resumes ? data::load_checkpoint : data::save_checkpoint)(folder / "run",
                                                              {{"optimizer", optimizer}}, {});
    (2 * w).backward();
    optimizer.step();
    CHECK_FALSE(optimizer.state_dict().contains("state.0.grad"));
    return w.item();
  };
  CHECK(run(false) == -3);
  CHECK(run(true) == -3);
}

TEST_CASE("a state that was saved under other settings is refused") {
  const Tensors w{ones({1}).requires_grad_()};
  optim::SGD slow(w, {.momentum = 0.1});
  const TensorDict fast = optim::SGD(w, {.momentum = 0.9}).state_dict();
  CHECK_REFUSED("momentum was 0.9, and is now 0.1", slow.load_state_dict(fast));
  CHECK_NOTHROW(slow.load_state_dict(without(fast, {"settings"})));
  CHECK_REFUSED("was AdamW, and is now Adam",
                optim::Adam(w).load_state_dict(optim::AdamW(w).state_dict()));
  CHECK_REFUSED("t_max was 5", optim::CosineAnnealingLR(slow, 9).load_state_dict(
                                   optim::CosineAnnealingLR(slow, 5).state_dict()));
  CHECK_REFUSED("mode was Max",
                optim::ReduceLROnPlateau(slow).load_state_dict(
                    optim::ReduceLROnPlateau(slow, {.mode = optim::Mode::Max}).state_dict()));
  nn::Linear model(1, 1);
  CHECK_REFUSED("mode was Max",
                data::EarlyStopping(model).load_state_dict(
                    data::EarlyStopping(model, {.mode = optim::Mode::Max}).state_dict()));

  set_float32_matmul_precision(Precision::Medium);
  const TensorDict medium = slow.state_dict();
  set_float32_matmul_precision(Precision::Highest);
  CHECK_REFUSED("--precision was medium", slow.load_state_dict(medium));

  const Ints samples = ints(arange(9));
  data::DataLoader plain(samples);
  CHECK_REFUSED("shuffle was true",
                plain.load_state_dict(data::DataLoader(samples, {.shuffle = true}).state_dict()));
  data::DataLoader drawn(samples, {.sampler = data::RandomSampler{}});
  CHECK_REFUSED("was RandomSampler",
                data::DataLoader(samples, {.sampler = data::SequentialSampler{}})
                    .load_state_dict(drawn.state_dict()));
  const auto running = drawn.begin();
  CHECK_REFUSED("other batches",
                data::DataLoader(samples, {.sampler = data::RandomSampler{.num_samples = 4}})
                    .load_state_dict(drawn.state_dict()));
}

TEST_CASE("a part that the file lacks is refused, and one that was saved empty is not") {
  const TemporaryFolder folder;
  TensorDict average{{"w", ones({1})}};
  TensorDict empty;
  data::save_checkpoint(folder / "run", {{"ema", average}, {"notes", empty}});
  auto older = data::load_safetensors(folder / "run");
  std::erase_if(older.metadata,
                [](const auto& entry) { return entry.first.starts_with("parts/"); });
  older.metadata["format_version"] = "2";
  data::save_safetensors(folder / "older", older.tensors, older.metadata);
  for (const char* file : {"run", "older"}) {
    CHECK_REFUSED("no part \"EMA\"; its parts are ema",
                  data::load_checkpoint(folder / file, {{"EMA", average}}));
    CHECK_REFUSED("no part", data::load_checkpoint(folder / file, {{"EMA", empty}}));
    CHECK_NOTHROW(data::load_checkpoint(folder / file, {{"ema", average}, {"notes", empty}}));
    CHECK(average.size() == 1);
  }
}

TEST_CASE("a break ends the epoch for a saved state too, unless the run is being stopped") {
  const auto after_break = [](bool stopping) {
    data::DataLoader loader(Ints{1, 2, 3});
    const data::StopSignal stop;
    if (stopping) REQUIRE(std::raise(SIGINT) == 0);
    for (const Tensor& batch : loader) {
      if (batch.item() == 2) break;
    }
    data::DataLoader resumed(Ints{1, 2, 3});
    resumed.load_state_dict(loader.state_dict());
    CHECK(resumed.epoch() == loader.epoch());
    const Ints next = one_epoch(loader);
    CHECK(one_epoch(resumed) == next);
    return next;
  };
  CHECK(after_break(false) == Ints{1, 2, 3});
  CHECK(after_break(true) == Ints{3});

  data::DataLoader loader(Ints{1, 2, 3});
  const auto interrupted = [&] {
    for (const Tensor& batch : loader) require(batch.item() < 2, "stop");
  };
  CHECK_REFUSED("stop", interrupted());
  CHECK(one_epoch(loader) == Ints{3});
}

TEST_CASE("a peek uses up nothing, and each shows another batch") {
  const data::DataLoaderOptions options{.batch_size = 5, .shuffle = true, .seed = 1};
  data::DataLoader untouched(ints(arange(20)), options);
  data::DataLoader loader(ints(arange(20)), options);
  const Ints expected = one_epoch(untouched);
  const Ints first = ints(*loader.begin());
  CHECK(first == Ints(expected.begin(), expected.begin() + 5));
  CHECK(ints(*loader.begin()) != first);
  const auto kept = loader.begin();
  CHECK(loader.epoch() == 0);
  CHECK(one_epoch(loader) == expected);
  CHECK(loader.epoch() == 1);
}

TEST_CASE("a stream that can be read once is refused at its second epoch") {
  std::istringstream numbers("1 2");
  data::DataLoader once(std::views::istream<int64_t>(numbers));
  CHECK((*once.begin()).item() == 1);
  CHECK(one_epoch(once) == Ints{1, 2});
  CHECK_REFUSED("only once", one_epoch(once));

  const TemporaryFolder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const std::jthread writer([&] { std::ofstream(folder / "pipe") << "a\nbb\n"; });
  data::DataLoader piped(data::map(data::stream_lines(folder / "pipe"),
                                   [](const std::string& line) { return line.size(); }));
  CHECK((*piped.begin()).item() == 1);
  CHECK(one_epoch(piped) == Ints{1, 2});
  CHECK_REFUSED("only once", one_epoch(piped));
}

TEST_CASE("a dataset in a variable is copied, unless it is shared or lent") {
  const auto make = [] {
    const Ints local{1, 2, 3};
    const auto [subset] = data::random_split(local, {1.0});
    return std::tuple(data::DataLoader(local), data::DataLoader(subset),
                      data::DataLoader(data::map(local, std::negate{})));
  };
  auto [whole, part, mapped] = make();
  CHECK(one_epoch(whole) == Ints{1, 2, 3});
  CHECK(one_epoch(part).size() == 3);
  CHECK(one_epoch(mapped) == Ints{-1, -2, -3});

  const auto growing = std::make_shared<Ints>(Ints{1});
  data::DataLoader shared(growing);
  data::DataLoader lent(std::ref(*growing));
  data::DataLoader lent_part(data::Subset(std::cref(*growing), {0}));
  *growing = {5, 6};
  CHECK(one_epoch(shared) == Ints{5, 6});
  CHECK(one_epoch(lent) == Ints{5, 6});
  CHECK(one_epoch(lent_part) == Ints{5});
}
