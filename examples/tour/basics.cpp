#include <fmt/ranges.h>

#include <spool/autograd.hpp>

#include "tour/tour.hpp"

namespace tour {

using namespace spool;

namespace {

/// A small gradient's elements, with their signs. A large one's norm.
std::string gradient_text(const Tensor& gradient) {
  if (!gradient.defined()) return "none";
  if (gradient.numel() > 8) return fmt::format("norm {:.4g}", norm(gradient).item());
  const std::string text = fmt::format("{:.4g}", fmt::join(gradient.to_vector<double>(), ", "));
  return gradient.shape().empty() ? text : "[" + text + "]";
}

/// Runs backward, and prints what each entry gets and gives.
void show_backward(const Tensor& result) {
  fmt::print("{:<14}{:<15}{}\n", "entry", "its gradient", "share for each input");
  const BackwardObserver printer([](const BackwardStep& step) {
    std::vector<std::string> gradients, shares;
    for (const Tensor& gradient : step.incoming) gradients.push_back(gradient_text(gradient));
    for (const Gradient& share : step.shares) shares.push_back(gradient_text(share.values));
    fmt::print("%{:<3}{:<10}{:<15}{}\n", step.index, step.name,
               fmt::to_string(fmt::join(gradients, ", ")), fmt::join(shares, ", "));
  });
  result.backward();
}

void signs(Page& page) {
  const Tensor v = tensor({1.0, 3.0}).requires_grad_().named("v");
  const auto squared_gap = [&] {
    const Tensor a = v[0];
    const Tensor b = v[1];
    const Tensor gap = a - b;
    return gap * gap;
  };
  page.add("1. A gradient has a sign", squared_gap,
           "y = (a - b)², where v = [1, 3] holds a and b. sub passes its gradient to a, and the "
           "opposite to b.");
  const Tensor y = squared_gap();
  fmt::print(
      "\nA gradient has a sign. Here v = [1, 3] holds a and b, and y is (a - b) squared:\n\n{}\n\n",
      y.tape());
  show_backward(y);
  fmt::print(
      "\nEach select gives a share for only the element that it read. Together they make\n"
      "dy/dv = {}: y falls if a grows, and rises if b grows.\n",
      gradient_text(v.grad()));
}

}  // namespace

void scalars(Page& page) {
  heading("1. The same expression in spool: y = w x x + x, at x = 2 and w = 3.25");
  const Tensor x = tensor(2.0).requires_grad_().named("x");
  const Tensor w = tensor(3.25).requires_grad_().named("w");
  const auto expression = [&] { return w * x * x + x; };
  page.add("1. One expression", expression,
           "y = w x x + x, at x = 2 and w = 3.25. x is used three times, so watch its gradient "
           "add up from three shares.");
  const Tensor y = expression();
  fmt::print("Computing y = {} recorded each op on a tape:\n\n{}\n\n", y.item(), y.tape());
  fmt::print(
      "Each line is an entry. %0 names the first one, and later lines use that name for its "
      "result.\n"
      "Leaves go by their own names. Brackets hold a shape, and [] is that of a single number.\n"
      "\"saves\" gives the size of what the derivative will read: for mul, both of its inputs.\n\n"
      "backward() goes through the tape in reverse:\n\n");
  show_backward(y);
  fmt::print("\nx was used three times, and its shares add up: dy/dx = {}, dy/dw = {}\n",
             x.grad().item(), w.grad().item());
  signs(page);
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
