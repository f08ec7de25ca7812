#include "support.hpp"

namespace {

/// As tests/reference/optimizers.py runs it.
template <class Optimizer, class Options>
void check_against_pytorch(const std::string& name, const Options& options) {
  CAPTURE(name);
  for (const DType dtype : {f32, f64}) {
    const Tensor w = leaf({19}, 0, dtype);
    Optimizer optimizer({w}, options);
    optim::CosineAnnealingLR schedule(optimizer, 8, {.eta_min = 1e-4});
    for (int64_t step = 0; step < 6; ++step) {
      optimizer.zero_grad();
      sum(w * w * wave({19}, step, dtype)).backward();
      optim::clip_grad_norm_({w}, 4.0);
      optimizer.step();
      schedule.step();
    }
    CHECK_CLOSE(w, reference("optimizers").at(name));
  }
}

struct Twins : nn::Module {
  nn::Linear a{2, 2};
  nn::Linear b{2, 2};
  bool swapped = false;

  void visit(nn::Visitor& v) override {
    v(swapped ? "b" : "a", swapped ? b : a);
    v(swapped ? "a" : "b", swapped ? a : b);
  }
  void step(optim::Optimizer& optimizer) const {
    optimizer.zero_grad();
    sum(pow(b(a(ones({2}))), 2)).backward();
    optimizer.step();
  }
};

}  // namespace

TEST_CASE("optimizers, clipping and the cosine schedule match PyTorch") {
  on_every_simd_target([] {
    using namespace optim;
    check_against_pytorch<SGD>("sgd", SGDOptions{.lr = 0.1});
    check_against_pytorch<SGD>(
        "momentum", SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1});
    check_against_pytorch<SGD>("nesterov",
                               SGDOptions{.lr = 0.1, .momentum = 0.9, .nesterov = true});
    check_against_pytorch<Adam>("adam", AdamOptions{});
    check_against_pytorch<Adam>(
        "amsgrad",
        AdamOptions{.lr = 0.1, .betas = {0.8, 0.5}, .weight_decay = 0.1, .amsgrad = true});
    check_against_pytorch<AdamW>("adamw", AdamOptions{.lr = 0.1});
    check_against_pytorch<Adagrad>("adagrad", AdagradOptions{.weight_decay = 0.1});
    check_against_pytorch<RMSprop>("rmsprop", RMSpropOptions{});
    check_against_pytorch<RMSprop>(
        "centered",
        RMSpropOptions{.alpha = 0.8, .weight_decay = 0.1, .momentum = 0.5, .centered = true});
  });
}

TEST_CASE("schedules match PyTorch") {
  const auto rates = [](const auto& make) {
    optim::SGD optimizer({leaf({1})}, {.lr = 1});
    auto schedule = make(optimizer);
    std::vector<double> found;
    for (const double metric : wave({20}).to_vector<double>()) {
      if constexpr (requires { schedule.step(); }) {
        schedule.step();
      } else {
        schedule.step(metric + 2);
      }
      found.push_back(schedule.get_last_lr()[0]);
    }
    return tensor(found);
  };
  const TensorDict expected = reference("optimizers");
  CHECK_CLOSE(rates([](auto& o) { return optim::StepLR(o, 3, {.gamma = 0.5}); }),
              expected.at("step"));
  CHECK_CLOSE(rates([](auto& o) { return optim::LinearLR(o); }), expected.at("linear"));
  CHECK_CLOSE(rates([](auto& o) {
                return optim::ReduceLROnPlateau(o, {.patience = 1, .cooldown = 2, .min_lr = 0.005});
              }),
              expected.at("plateau"));
  CHECK_CLOSE(
      rates([](auto& o) { return optim::LambdaLR(o, [](int64_t steps) { return steps; }); }),
      arange(1, 21));
  CHECK_CLOSE(
      slice(rates([](auto& o) { return optim::CosineAnnealingLR(o, 5, {.warmup_steps = 3}); }), 0,
            0, 5),
      tensor({0.5, 0.75, 1.0, 0.5, 0.0}));
}

TEST_CASE("a group inherits what it leaves out, and a parameter with no gradient is skipped") {
  const Tensors w{ones({}).requires_grad_(), ones({}).requires_grad_(), ones({}).requires_grad_()};
  optim::SGD optimizer({w[0], w[2]}, {.lr = 0.25, .weight_decay = 1});
  optimizer.add_param_group({w[1]}, {.lr = 0.5});
  (w[0] + w[1]).backward();
  optimizer.step();
  CHECK_CLOSE(stack(w), tensor({0.5, 0.0, 1.0}));
}

TEST_CASE("a step between forward and backward is caught") {
  const Tensor w = leaf({});
  optim::SGD optimizer({w});
  (w * w).backward();
  const Tensor stale = w * w;
  optimizer.step();
  CHECK_REFUSED("has been written to", stale.backward());
}

TEST_CASE("misuse of an optimizer is a clear error") {
  const Tensor w = leaf({2});
  CHECK_REFUSED("no parameters", optim::Adam(Tensors{}));
  CHECK_REFUSED("given twice", optim::Adam({w, w}));
  CHECK_REFUSED("result of an op", optim::Adam({w * 2}));
  CHECK_REFUSED("learning rate", optim::Adam({w}, {.lr = -1}));
  CHECK_REFUSED("needs a momentum", optim::SGD({w}, {.nesterov = true}));
  w.set_grad(full({2}, inf, f64));
  CHECK_REFUSED("norm is inf", optim::clip_grad_norm_({w}, 1, {.error_if_nonfinite = true}));
}

TEST_CASE("schedules on one optimizer multiply") {
  optim::SGD optimizer({leaf({})}, {.lr = 1});
  optim::LinearLR warmup(optimizer, {.start_factor = 0.25, .total_iters = 3});
  optim::StepLR halving(optimizer, 2, {.gamma = 0.5});
  for (const double expected : {0.5, 0.375, 0.5, 0.25}) {
    warmup.step();
    halving.step();
    CHECK(optimizer.lr() == doctest::Approx(expected));
  }
}

TEST_CASE("a schedule that begins during a warm-up from 0 still multiplies it") {
  optim::SGD optimizer({leaf({1})}, {.lr = 1});
  optim::LinearLR warm_up(optimizer, {.start_factor = 0, .total_iters = 4});
  optim::StepLR decay(optimizer, 2, {.gamma = 0.5});
  for (const double expected : {0.25, 0.25, 0.375, 0.25, 0.25}) {
    warm_up.step();
    decay.step();
    CHECK_EQ(optimizer.lr(), doctest::Approx(expected));
  }
}

TEST_CASE("an optimizer's state follows its parameters' names") {
  Twins first;
  optim::Adam saved(first.parameters(), {.lr = 0.1});
  first.step(saved);
  const TensorDict weights = clone(first.state_dict());
  TensorDict state = clone(saved.state_dict());
  first.step(saved);

  const auto check_resumes = [&](bool swapped) {
    Twins second;
    second.swapped = swapped;
    second.a.requires_grad_(false);
    optim::Adam loaded(second.parameters());
    second.a.requires_grad_(true);
    second.load_state_dict(weights);
    loaded.load_state_dict(state);
    second.step(loaded);
    for (const auto& [name, weight] : first.state_dict())
      CHECK_CLOSE(second.state_dict().at(name), weight, 0);
  };
  check_resumes(true);
  std::erase_if(state, [](const auto& entry) { return entry.first.ends_with(".name"); });
  check_resumes(false);

  CHECK_REFUSED(R"("new", but its state is for "old")",
                optim::SGD({leaf({}).named("new")})
                    .load_state_dict(optim::SGD({leaf({}).named("old")}).state_dict()));
}

TEST_CASE("a plateau is one on either side of 0") {
  for (const optim::Mode mode : {optim::Mode::Min, optim::Mode::Max}) {
    for (const double metric : {-5.0, 0.0, 5.0}) {
      optim::SGD optimizer({leaf({})}, {.lr = 1});
      optim::ReduceLROnPlateau plateau(optimizer, {.mode = mode, .patience = 2});
      for (const double expected : {1.0, 1.0, 1.0, 0.1}) {
        plateau.step(metric);
        CHECK(optimizer.lr() == expected);
      }
    }
  }
}

TEST_CASE("a new schedule on a rate left at 0 is refused, unless a warm-up is about to raise it") {
  optim::SGD optimizer({leaf({})}, {.lr = 1});
  optim::LambdaLR up_and_down(optimizer, [](int64_t steps) { return steps % 2; });
  CHECK_NOTHROW(optim::StepLR(optimizer, 2).step());
  up_and_down.step();
  up_and_down.step();
  CHECK_REFUSED("learning rate is 0", optim::StepLR(optimizer, 2));
  CHECK_REFUSED("learning rate is 0", optim::ReduceLROnPlateau(optimizer));
}

TEST_CASE("schedules follow an optimizer that is moved") {
  auto first = std::make_unique<optim::SGD>(Tensors{leaf({})}, optim::SGDOptions{.lr = 1});
  optim::StepLR halving(*first, 1, {.gamma = 0.5});
  optim::ReduceLROnPlateau plateau(*first, {.factor = 0.25, .patience = 0});
  optim::SGD second = std::move(*first);
  first.reset();
  halving.step();
  CHECK(second.lr() == 0.5);
  optim::SGD third({leaf({})});
  std::swap(second, third);
  plateau.step(inf);
  CHECK(third.lr() == 0.125);
  third =
      optim::SGD({leaf({})}, {.lr = 8});  // a schedule stays with a variable that is assigned to
  plateau.step(inf);
  CHECK(third.lr() == 2);
}
