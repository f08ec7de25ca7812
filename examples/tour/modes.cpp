#include <spool/autograd.hpp>

#include "tour/tour.hpp"

namespace tour {

using namespace spool;

namespace {

/// Forward mode by hand: each value travels with its tangent, and there is no tape.
struct Dual {
  double value;
  double tangent;
};
Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.tangent + b.tangent}; }
Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, a.tangent * b.value + a.value * b.tangent};
}

void dual_numbers() {
  fmt::print(
      "Forward mode nudges one input, and carries each value's tangent along with it.\n"
      "For y = w x x + x, that takes one pass for each input:\n\n");
  for (const bool along_x : {true, false}) {
    const Dual x{2, along_x ? 1.0 : 0.0};
    const Dual w{3.25, along_x ? 0.0 : 1.0};
    fmt::print("x' = {}, w' = {}:  (w x)' = {:<5} (w x x)' = {:<3} y' = {}\n", x.tangent, w.tangent,
               (w * x).tangent, (w * x * x).tangent, (w * x * x + x).tangent);
  }
  fmt::print("\nReverse mode got both from one pass in chapter 1, but it had to keep a tape.\n\n");
}

}  // namespace

void forward_against_reverse(Page& page) {
  const std::string title = "6. Forward against reverse mode";
  heading(title);
  dual_numbers();

  const Tensor a = tensor({1.0, 2.0, 0.5, -1.0, -2.0, 1.0}).reshape({3, 2});
  const UnaryFunction f = [&](const Tensor& x) { return tanh(linear(x, a)); };
  const Tensor x = tensor({0.5, -0.25}).requires_grad_().named("x");
  std::vector<Tensor> columns, rows;
  for (const Tensor& v : unbind(eye(2))) columns.push_back(jvp(f, x, v).jvp);
  for (const Tensor& u : unbind(eye(3))) rows.push_back(vjp(f, x, u).vjp);
  fmt::print(
      "f(x) = tanh(A x) takes 2 numbers to 3. jvp gives what forward mode does, a column of the\n"
      "Jacobian at a time, so it takes {} calls:\n\n{:.4f}\n\n"
      "vjp gives a row at a time, so it takes {}:\n\n{:.4f}\n\n",
      columns.size(), stack(columns, 1), rows.size(), stack(rows));
  fmt::print(
      "A loss is one output of very many inputs: its Jacobian is one row, and reverse mode wins.\n"
      "spool has only that mode. A backward pass takes u to u J, which is linear in u, so jvp\n"
      "records that pass and differentiates it by u.\n");

  page.add(
      title + ": a row", [&] { return f(x)[0]; },
      "f(x) = tanh(A x) takes 2 numbers to 3. Reverse mode starts from one output and reaches "
      "every input: x's gradient is the first row of the Jacobian, as vjp gives it.");
  page.add(
      title + ": a column",
      [&] {
        const Tensor u = ones({3}).requires_grad_().named("u");  // any u would do
        return grad(f(x), {x}, {.grad_outputs = u, .create_graph = true})[0][0];
      },
      "Forward mode starts from one input and reaches every output. jvp gets there in reverse: "
      "after f, this tape holds f's backward pass, which takes u to u J. So u's gradient is the "
      "first column of the Jacobian.");
}

}  // namespace tour
