#include "tour/scalar_engine.hpp"

#include <fmt/ranges.h>

#include "tour/tour.hpp"

namespace tour {

void small_engine() {
  heading("0. A whole autograd engine, for single numbers");
  const scalar::Value x = scalar::leaf(2);
  const scalar::Value w = scalar::leaf(3.25);
  const scalar::Value y = w * x * x + x;
  fmt::print(
      "This chapter runs on examples/tour/scalar_engine.hpp, which is short enough to read first.\n"
      "It computes y = w x x + x = {}, from the leaves x = {} and w = {}. Each leaf and each op\n"
      "records an entry, which points to the entries of its inputs. history(y) lists them:\n\n",
      y.number, x.number, w.number);

  const auto print_row = [](const auto&... cells) {
    fmt::print("{:<10}{:<6}{:<8}{}\n", fmt::to_string(cells)...);
  };
  print_row("position", "op", "inputs", "saved");
  for (const scalar::Entry* entry : scalar::history(y)) {
    std::vector<size_t> inputs(entry->inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = entry->inputs[i]->position;
    print_row(entry->position, entry->op.name, inputs, entry->saved);
  }

  scalar::backward(y);
  fmt::print(
      "\nThat list is the tape. backward(y) gives y the gradient 1, and goes up the list. At each "
      "op,\n"
      "the derivative turns the op's gradient into a share for each input. An entry's gradient is\n"
      "the sum of its shares, and the leaves keep theirs: x's grad is {}, and w's is {}.\n",
      x.entry->grad, w.entry->grad);
}

}  // namespace tour
