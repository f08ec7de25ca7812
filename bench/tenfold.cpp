// Work that a careless implementation makes quadratic, at two sizes ten times apart.
#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <ranges>

#include "benchmarks.hpp"
#include "names/train.hpp"
#include "process.hpp"
#include "timing.hpp"

namespace bench {

using namespace spool;

namespace {

/// A model that costs next to nothing, so that the search's own work shows.
nn::Stepper constant_model() {
  return {[logits = randn({8})](const nn::PackedSequence& tokens) {
            return expand(logits, {tokens.size(), 8});
          },
          [](const std::vector<int64_t>&) {}};
}

void search_greedily(int64_t tokens) { nn::greedy_search(constant_model(), tensor({0}), {tokens}); }

void search_beams(int64_t tokens) { nn::beam_search(constant_model(), tensor({0}), {tokens}); }

void search_frames(int64_t frames) { nn::ctc_beam_search(log_softmax(randn({frames, 8}), 1)); }

void attend_in_window(int64_t count) {
  std::vector<int64_t> lengths(count + 1, 1);
  lengths[0] = count;
  const nn::PackedSequence x(randn({2 * count, 16}).requires_grad_(), lengths);
  const Tensor keep = arange(2 * count) != 100;
  sum(nn::scaled_dot_product_attention(x, x, x, {.keep = keep, .window = 16}).data()).backward();
}

void capture(int64_t count) {
  std::vector<Tensor> weights(count);
  for (Tensor& weight : weights) weight = randn({1}).requires_grad_();
  sum(checkpoint([&] { return tanh(cat(weights)); })).backward();
}

void chain_hooks(int64_t steps) {
  Tensor h = randn({1}).requires_grad_();
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor previous = std::exchange(h, tanh(h));
    h.register_hook([previous](const Tensor&) { return Tensor{}; });
  }
  h.backward();
}

void batch_samples(int64_t count) {
  const Tensor w = randn({4, 4}).requires_grad_();
  const auto f = [&](int64_t /*sample*/) { return sum(tanh(linear(randn({4}), w))); };
  sum(stack(batched(std::vector<int64_t>(count), f))).backward();
}

void batch_rows(int64_t count) {
  const Tensor table = randn({count, 16}).requires_grad_();
  const auto f = [&](int64_t row) { return sum(tanh(index_select(table, 0, tensor({row})))); };
  sum(stack(batched(std::views::iota(int64_t{0}, count), f))).backward();
}

void batch_twice(int64_t steps) {
  const Tensor w = (0.1 * randn({4, 4})).requires_grad_(), x = randn({steps, 4}).requires_grad_();
  const auto f = [&](int /*sample*/) {
    const Tensor inputs = linear(x, w);
    Tensor h = zeros({4});
    for (int64_t t = 0; t < steps; ++t) h = tanh(linear(h, w) + inputs[t]);
    return h;
  };
  const Tensor y = stack(batched(std::vector{0, 1}, f));
  norm(grad(sum(y), w, {.create_graph = true})[0]).backward();
}

void scan_twice(int64_t steps) {
  const Tensor w = (0.1 * randn({8, 8})).requires_grad_();
  const auto cell = [&](const Tensor& x, const Tensor& h) { return tanh(linear(x + h, w)); };
  const nn::PackedSequence x(randn({steps, 8}).requires_grad_(), {steps});
  const Tensor y = nn::scan(cell, x, zeros({1, 8}), {.compile = true}).output.data();
  norm(grad(sum(y), w, {.create_graph = true})[0]).backward();
}

void train_names(int64_t letters) {
  const Handout table({}, {});
  const Handout model({}, {});
  std::filesystem::resize_file(model.path(), 0);  // training replaces an empty file
  {
    std::ofstream rows(table.path());
    rows << "name,language\n";
    for (int row = 0; row < 80; ++row) {
      for (const int64_t letter : randint('a', 'z', {letters}).to_vector<int64_t>())
        rows << static_cast<char>(letter);
      rows << (row % 2 == 0 ? ",Even\n" : ",Odd\n");
    }
  }
  names::TrainOptions options;
  options.data.path = table.path();
  options.data.held_out = 0.5;
  options.run.out = model.path();
  options.run.epochs = 1;
  options.run.batch_size = 2;
  names::train(options);
}

struct Work {
  const char* name;
  int64_t smaller;
  void (*run)(int64_t size);
};

const std::vector<Work> works{
    {"a greedy search, tokens", 10'000, search_greedily},
    {"a search with four beams, tokens", 3000, search_beams},
    {"CTC's beam search, frames", 3000, search_frames},
    {"windowed attention with .keep, N and N of 1", 3000, attend_in_window},
    {"checkpoint, captured tensors", 3000, capture},
    {"hooks that capture the step before, steps", 5000, chain_hooks},
    {"batched, samples", 10'000, batch_samples},
    {"batched index_select of each row, rows", 2000, batch_rows},
    {"a second derivative through batched, steps", 5000, batch_twice},
    {"a compiled scan's second derivative, steps", 1000, scan_twice},
    {"spool-names train --batch-size 2, letters", 100, train_names},
};

struct Cost {
  Series seconds;
  Series bytes;

  void measure(size_t row, int64_t size) {
    // A fresh process has no spare blocks from the runs before.
    Process fresh({"/proc/self/exe", "cost"});
    seconds.values.push_back(fresh.ask(fmt::format("{} {}", row, size)));
    bytes.values.push_back(fresh.ask("bytes"));
  }
};

}  // namespace

void tenfold(const Options& options) {
  for (size_t row = 0; row < works.size(); ++row) {
    const Work& work = works[row];
    Cost small;
    Cost large;
    for (int64_t round = 0; round < options.rounds; ++round) {
      small.measure(row, work.smaller);
      large.measure(row, 10 * work.smaller);
    }
    fmt::print(
        "{:<44}{:>6} to {:>6}: {:>4.0f} to {:>4.0f} ms ({:>4.1f} times), {:>5.1f} to {:>5.1f} MB "
        "({:>4.1f} times)\n",
        work.name, work.smaller, 10 * work.smaller, 1e3 * small.seconds.median(),
        1e3 * large.seconds.median(), (large.seconds / small.seconds).median(),
        small.bytes.median() / 1e6, large.bytes.median() / 1e6,
        (large.bytes / small.bytes).median());
  }
}

void serve_cost(const Options& /*options*/) {
  set_num_threads(1);
  // What the work prints must not pass for an answer.
  const int answers = dup(STDOUT_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  size_t row = 0;
  int64_t size = 0;
  std::cin >> row >> size;
  double time = 0;
  const double bytes = peak_memory_of([&] { time = seconds([&] { works.at(row).run(size); }); });
  dprintf(answers, "%g\n", time);
  if (std::string request; std::cin >> request) dprintf(answers, "%g\n", bytes);
}

}  // namespace bench
