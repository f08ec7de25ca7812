// Random programs of views, handles and compound assignments, beside a model of PyTorch's rule.
#include <algorithm>

#include "support.hpp"

namespace {

/// A value, and its derivative with respect to the one weight.
struct Dual {
  double value;
  double slope;
};

Dual combine(int64_t op, Dual a, Dual b) {
  if (op == 0) return {a.value + b.value, a.slope + b.slope};
  if (op == 1) return {a.value - b.value, a.slope - b.slope};
  if (op == 2) return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  return {a.value / b.value, (a.slope - a.value / b.value * b.slope) / b.value};
}

/// A run of some shared elements.
struct Modelled {
  Dual at(size_t i, bool recording) const {
    const Dual element = (*elements)[start + i];
    return {element.value, recording && tracked ? element.slope : 0};
  }

  std::shared_ptr<std::vector<Dual>> elements;
  size_t start;
  size_t size;
  bool tracked;
};

struct Variable {
  Tensor real;
  std::shared_ptr<Modelled> model;
};

class Program {
 public:
  explicit Program(uint64_t seed) : draws_(seed) {
    for (Variable& variable : variables_) variable = fresh();
  }

  void step() {
    Variable& a = variables_[pick(variables_.size())];
    const Variable& b = variables_[pick(variables_.size())];
    const bool recording = pick(3) > 0;
    const GradMode mode(recording);
    const Modelled& from = *b.model;
    const size_t start = pick(from.size);
    switch (pick(8)) {
      case 0: a = fresh(); break;
      case 1: a = b; break;
      case 2: a = view(b.real.detach(), {from.elements, from.start, from.size, false}); break;
      case 3:
        if (start == 0) break;
        a = view(slice(b.real, 0, static_cast<int64_t>(start)),
                 {from.elements, from.start + start, from.size - start, from.tracked && recording});
        break;
      case 4: a = curved(b, recording); break;
      default: assign(a, b, recording);
    }
  }

  /// Compares every variable's elements, and the gradient of their sum.
  void check() const {
    Tensor total = 0 * weight_;
    double slope = 0;
    for (const auto& [real, model] : variables_) {
      std::vector<double> values;
      for (size_t i = 0; i < model->size; ++i) {
        values.push_back(model->at(i, true).value);
        slope += model->at(i, true).slope;
      }
      CHECK_CLOSE(real, tensor(values));
      total = total + sum(real);
    }
    try {
      CHECK_CLOSE(grad(total, weight_)[0], tensor(slope, f64));
    } catch (const Error& error) {
      CHECK(wrote_shared_);
      CHECK(std::string_view(error.what()).find("written to since") != std::string_view::npos);
    }
  }

 private:
  size_t pick(size_t bound) { return draws_.below(static_cast<int64_t>(bound)); }

  static Variable view(Tensor real, const Modelled& model) {
    return {std::move(real), std::make_shared<Modelled>(model)};
  }

  static Variable made(Tensor real, std::vector<Dual> elements, bool tracked) {
    const size_t size = elements.size();
    return view(std::move(real),
                {std::make_shared<std::vector<Dual>>(std::move(elements)), 0, size, tracked});
  }

  Variable fresh() {
    const Tensor constants = tensor({1.0, 2.0, 3.0}, f64);
    if (pick(2) == 0) return made(constants, {{1, 0}, {2, 0}, {3, 0}}, false);
    return made(constants * weight_, {{0.5, 1}, {1, 2}, {1.5, 3}}, is_grad_enabled());
  }

  /// An op that saves its input and its output.
  static Variable curved(const Variable& x, bool recording) {
    std::vector<Dual> elements;
    for (size_t i = 0; i < x.model->size; ++i) {
      const Dual square = combine(2, x.model->at(i, recording), x.model->at(i, recording));
      const double y = std::tanh(square.value);
      elements.push_back({y, (1 - y * y) * square.slope});
    }
    return made(tanh(x.real * x.real), elements, x.model->tracked && recording);
  }

  void assign(Variable& a, const Variable& b, bool recording) {
    Modelled& target = *a.model;
    const bool recorded = recording && (target.tracked || b.model->tracked);
    const bool shared = target.elements.use_count() > 1;
    const bool refused = a.model.use_count() > 1 || (shared && (recorded || target.tracked));
    const auto op = static_cast<int64_t>(pick(4));
    const Dual first = b.model->at(0, recording);
    const Dual operand{2 + std::tanh(first.value),
                       (1 - std::pow(std::tanh(first.value), 2)) * first.slope};
    const auto run = [&] {
      const Tensor y = 2 + tanh(b.real[0]);
      op == 0 ? a.real += y : op == 1 ? a.real -= y : op == 2 ? a.real *= y : a.real /= y;
    };
    if (refused) {
      CHECK_THROWS_AS(run(), Error);
      return;
    }
    run();
    wrote_shared_ = wrote_shared_ || shared;
    for (size_t i = 0; i < target.size; ++i) {
      const Dual result = combine(op, target.at(i, recording), operand);
      Dual& element = (*target.elements)[target.start + i];
      element = {result.value, recorded ? result.slope : element.slope};
    }
    target.tracked = target.tracked || recorded;
  }

  Generator draws_;
  Tensor weight_ = tensor(0.5, f64).requires_grad_();
  std::array<Variable, 4> variables_;
  bool wrote_shared_ = false;
};

}  // namespace

TEST_CASE("a program of writes gives PyTorch's result, and throws just where the rule says") {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Program program(seed);
    const auto run = [&](int steps) {
      while (steps-- > 0) program.step();
      return steps;
    };
    seed % 2 == 0 ? run(25) : batched(std::vector{25}, run)[0];
    program.check();
  }
}
