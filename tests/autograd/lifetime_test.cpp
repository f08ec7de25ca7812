// Memory, stack depth and threads.
#include <pthread.h>

#include <atomic>
#include <latch>
#include <thread>

#include "support.hpp"

namespace {

#ifdef NDEBUG
constexpr int chain_length = 1'000'000;
#else
// Under sanitizers a million takes minutes, and any recursion this deep still overflows the stack.
constexpr int chain_length = 100'000;
#endif

void on_a_small_stack(std::function<void()> f) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, start, &f) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

void check_flat(const std::function<void()>& step) {
  step();
  const int64_t memory = memory_in_use();
  for (int i = 0; i < 1000; ++i) step();
  CHECK(memory_in_use() == memory);
}

}  // namespace

TEST_CASE("a long chain of ops runs backward and is destroyed on a 1 MB stack") {
  on_a_small_stack([] {
    const int64_t memory = memory_in_use();
    {
      const Tensor x = ones({}).requires_grad_();
      Tensor y = x;
      for (int i = 0; i < chain_length; ++i) y = abs(y);
      y.backward({.retain_graph = true});
      CHECK(x.grad().item() == 1);
    }
    CHECK(memory_in_use() == memory);
  });
}

TEST_CASE("a chain that runs through what closures capture is destroyed on a 1 MB stack") {
  const auto hook_on = [](const Tensor& h, const Tensor& captured) {
    h.register_hook([captured](const Tensor&) { return Tensor{}; });
    return h;
  };
  const Tensor x = ones({}).requires_grad_();
  const std::vector<std::function<Tensor(const Tensor&)>> steps{
      [&](const Tensor& previous) { return hook_on(tanh(previous), previous); },
      [&](const Tensor& previous) { return hook_on(ones({}).requires_grad_(), previous); },
      [&](const Tensor& previous) {
        Tensor h = hook_on(tanh(x), previous);
        h.retain_grad();
        h.backward();
        return h;
      },
      [&](const Tensor& previous) {
        return Primitive("keeps", {x})
            .record(x.detach(), [previous](const Backward& b) -> Gradients { return {b.grad()}; });
      },
      [&](const Tensor& previous) {
        Primitive op("saves", {x});
        op.save(previous);
        return op.record(x.detach(), [](const Backward& b) -> Gradients { return {b.grad()}; });
      },
      [&](const Tensor& previous) {
        return checkpoint([previous](const Tensor& y) { return tanh(y); }, x);
      }};
  for (const auto& step : steps) {
    on_a_small_stack([&] {
      const int64_t memory = memory_in_use();
      {
        Tensor h = x;
        for (int i = 0; i < 50'000; ++i) h = step(h);
      }
      x.set_grad({});
      CHECK(memory_in_use() == memory);
    });
  }
}

TEST_CASE("memory stays flat over a thousand steps") {
  nn::LSTM lstm(2, 2);
  const Tensors parameters = lstm.parameters();
  optim::Adam optimizer(parameters);
  const auto loss = [&] { return sum(tanh(lstm(ones({2, 2})).output)); };
  check_flat([&] {
    optimizer.zero_grad();
    loss().backward();
    optimizer.step();
  });
  check_flat(loss);
  check_flat([&] { grad(loss(), parameters, {.create_graph = true}); });
  check_flat([&] { norm(grad(loss(), parameters, {.create_graph = true})[0]).backward(); });

  const int64_t memory = memory_in_use();
  Tensors history;
  for (int i = 0; i < 1000; ++i) history.emplace_back(loss()).backward();
  CHECK(memory_in_use() - memory == 4000);
  CHECK(history[0].tape().size() == 1);
}

TEST_CASE("threads run forward and backward over shared parameters") {
  nn::Sequential model{nn::LSTM(32, 32, {.bidirectional = true}), nn::LastTimeStep(),
                       nn::Linear(64, 3)};
  const Tensors parameters = fill(model);
  const auto loss = [&](int64_t key) { return sum(model(wave({10, 8, 32}, key))); };
  const Tensor expected = 3 * flat(grad(loss(0) + loss(1) + loss(2) + loss(3), parameters));

  with_threads(2, [&] {
    std::vector<std::jthread> threads;
    for (int64_t key = 0; key < 4; ++key) {
      threads.emplace_back([&, key] {
        for (int round = 0; round < 3; ++round) loss(key).backward();
        grad(loss(key) * dropout(model.parameters()[0])[0][0], parameters, {.create_graph = true});
      });
    }
  });
  Tensors gradients;
  for (const Tensor& parameter : parameters) gradients.push_back(parameter.grad());
  CHECK_CLOSE(flat(gradients), expected);
}

TEST_CASE("300 threads are in a large product at once") {
  const Tensor x = ones({104, 104});
  std::latch ready(300);
  std::atomic<int> right = 0;
  with_threads(1, [&] {
    std::vector<std::jthread> threads(300);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        ready.arrive_and_wait();
        if (all(matmul(x.t(), x) == 104).item<bool>()) ++right;
      });
    }
  });
  CHECK(right == 300);
}

TEST_CASE("a tape can cross threads, and grad mode does not") {
  const Tensor x = tensor(2.0).requires_grad_();
  Tensor y = x * x;
  {
    const NoGrad guard;
    std::jthread([&] { y = y * x; }).join();
  }
  (y * x).backward();
  CHECK(x.grad().item() == 32);
}

TEST_CASE("of two threads that run backward through one tensor, one gets the usual error") {
  const nn::LSTM lstm(2, 2);
  for (int round = 0; round < 100; ++round) {
    const Tensor x = ones({3, 2}).requires_grad_();
    Tensor shared = lstm(x).output;
    for (int i = 0; i < 50; ++i) shared = sin(shared);
    const Tensor expected = grad(sum(shared), x, {.retain_graph = true})[0];
    std::array<std::string, 2> outcomes;
    {
      std::vector<std::jthread> threads;
      for (std::string& outcome : outcomes) {
        threads.emplace_back([&, outcome = &outcome] {
          *outcome = failure_to_refuse([&] { sum(shared).backward(); }, "retain_graph");
        });
      }
    }
    CHECK(outcomes[0].empty() != outcomes[1].empty());
    CHECK_CLOSE(x.grad(), expected);
  }
}
