#include <spool/autograd.hpp>

#include "tour/tour.hpp"

namespace tour {

using namespace spool;

void scalars(Page& page) {
  heading("1. One expression: y = w x x + x, at x = 2 and w = 3.25");
  const Tensor x = tensor(2.0).requires_grad_().named("x");
  const Tensor w = tensor(3.25).requires_grad_().named("w");
  const auto expression = [&] { return w * x * x + x; };
  page.add("1. One expression", expression,
           "y = w x x + x, at x = 2 and w = 3.25. x is used three times, so watch its gradient "
           "add up from three shares.");
  const Tensor y = expression();
  fmt::print("Computing y = {} recorded each op on a tape:\n\n{}\n\n", y.item(), y.tape());

  fmt::print(
      "backward() replays it in reverse. Each entry turns its output's gradient into its "
      "inputs':\n\n");
  const BackwardObserver printer;
  y.backward();
  fmt::print("\nx was used three times, and its shares add up: dy/dx = {}, dy/dw = {}\n",
             x.grad().item(), w.grad().item());
}

void control_flow(Page& page) {
  heading("2. A loop: halve x until it is below 1");
  fmt::print("The tape holds what ran, so each batch gets its own, and nobody resets it.\n");
  for (const double start : {3.0, 9.0}) {
    const Tensor x = tensor(start).requires_grad_().named("x");
    const auto halve = [&] {
      Tensor y = x;
      while (y >= 1) y = y / 2;
      return y;
    };
    page.add(
        fmt::format("2. A loop, from x = {}", start), halve,
        "Halve x until it is below 1. The tape holds what ran, so another x gets another tape.");
    const Tensor y = halve();
    fmt::print("\nx = {}\n{}\n", start, y.tape());
    y.backward();
    fmt::print("dy/dx = {}\n", x.grad().item());
  }
}

}  // namespace tour
