#include <chrono>
#include <span>

#include "common/command_line.hpp"
#include "common/monitor.hpp"
#include "trees/expressions.hpp"

namespace trees {
namespace {

constexpr size_t batch_size = 32;

struct Options {
  int64_t train = 8000;
  int64_t test = 1000;
  int64_t depth = 3;
  int64_t width = 64;
  int64_t epochs = 5;
  int64_t seed = 0;
  std::string tensorboard;
};

using Expressions = std::span<const Expression>;

Tensor logits_together(const TreeLSTM& model, Expressions batch) {
  return stack(batched(batch, [&](const Expression& e) { return model(e.tree); }));
}

Tensor logits_one_by_one(const TreeLSTM& model, Expressions batch) {
  std::vector<Tensor> logits;
  for (const Expression& e : batch) logits.push_back(model(e.tree));
  return stack(logits);
}

Tensor values_of(Expressions batch) {
  std::vector<int64_t> values;
  for (const Expression& e : batch) values.push_back(e.value);
  return tensor(values);
}

std::vector<Expressions> batches_of(Expressions all) {
  std::vector<Expressions> batches;
  for (size_t at = 0; at < all.size(); at += batch_size)
    batches.push_back(all.subspan(at, std::min(batch_size, all.size() - at)));
  return batches;
}

void fit(TreeLSTM& model, const std::vector<Expressions>& batches, const Options& options) {
  optim::Adam optimizer(model.parameters(), {.lr = 1e-2});
  optim::CosineAnnealingLR schedule(optimizer, options.epochs * std::ssize(batches));
  examples::Monitor monitor(options.epochs, std::ssize(batches), options.tensorboard);
  while (monitor.begin_epoch()) {
    for (const Expressions batch : batches) {
      optimizer.zero_grad();
      const Tensor loss = nn::cross_entropy(logits_together(model, batch), values_of(batch));
      loss.backward();
      optimizer.step();
      schedule.step();
      monitor.end_step(loss.item());
    }
    monitor.end_epoch();
  }
}

void print_accuracy(const TreeLSTM& model, Expressions test) {
  const NoGrad guard;
  const Tensor answers = logits_together(model, test).argmax(1);
  for (int64_t i = 0; i < std::min<int64_t>(3, std::ssize(test)); ++i)
    fmt::print("{} = {}; the model says {}\n", test[i].text, test[i].value,
               answers[i].item<int64_t>());
  fmt::print("accuracy on {} new expressions: {:.1f}%\n", test.size(),
             100 * mean((answers == values_of(test)).to(DType::Float32)).item());
}

void print_times(const TreeLSTM& model, const std::vector<Expressions>& batches) {
  using Clock = std::chrono::steady_clock;
  std::array<std::chrono::duration<double, std::milli>, 2> totals{};
  const std::array forms{logits_one_by_one, logits_together};
  for (const Expressions batch : batches) {
    for (size_t form = 0; form < forms.size(); ++form) {
      const auto start = Clock::now();
      nn::cross_entropy(forms.at(form)(model, batch), values_of(batch)).backward();
      totals.at(form) += (Clock::now() - start) / batches.size();
    }
  }
  fmt::print("forward and backward, per batch: {:.2f} ms in a plain loop, {:.2f} ms with batched\n",
             totals[0].count(), totals[1].count());
}

void run(const Options& options) {
  manual_seed(options.seed);
  std::vector<Expression> train(options.train);
  std::vector<Expression> test(options.test);
  for (Expression& e : train) e = random_list(options.depth);
  for (Expression& e : test) e = random_list(options.depth);

  TreeLSTM model(token_count, options.width, digits);
  fit(model, batches_of(train), options);
  print_accuracy(model, test);
  print_times(model, batches_of(test));
}

}  // namespace
}  // namespace trees

int main(int argc, char** argv) {
  examples::Program program("spool-trees", "Learns to evaluate nested lists, with a Tree-LSTM.");
  trees::Options options;
  program.command("", "", [&] { trees::run(options); })
      .number("--train", options.train, 1, 1'000'000, "Expressions to train on")
      .number("--test", options.test, 1, 100'000, "Others to test on")
      .number("--depth", options.depth, 1, 10, "How deep the lists may nest")
      .number("--width", options.width, 1, 1024, "The size of the Tree-LSTM's state")
      .number("--epochs", options.epochs, 1, 1'000'000, "Passes over the expressions")
      .number("--seed", options.seed, 0, INT64_MAX, "Decides the expressions and the first weights")
      .precision()
      .text("--tensorboard", options.tensorboard,
            "A folder for each epoch's loss, as TensorBoard's events");
  return program.run(argc, argv);
}
