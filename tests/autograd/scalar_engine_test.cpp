// The tour's scalar engine, against the real one.
#include "../../examples/tour/scalar_engine.hpp"

#include <random>

#include "support.hpp"

namespace {

/// Adds random ops to `values`, and returns the last. One seed gives one program in either engine.
/// An op reads any earlier values, so some are read many times and some never.
template <class Value>
Value run_scalar_program(uint32_t seed, std::vector<Value> values) {
  std::mt19937 random(seed);
  for (uint32_t ops = 1 + random() % 40; ops > 0; --ops) {
    const Value a = values[values.size() - 1 - random() % 2];  // recent, so that programs are deep
    const Value b = values[random() % values.size()];
    switch (random() % 4) {
      case 0: values.push_back(a + b); break;
      case 1: values.push_back(b - a); break;
      case 2: values.push_back(a * b); break;
      default: values.push_back(tanh(a));
    }
  }
  return values.back();
}

}  // namespace

TEST_CASE("the scalar engine records and differentiates random programs as the real one does") {
  namespace scalar = tour::scalar;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::vector<scalar::Value> numbers;
    Tensors tensors;
    for (const double start : wave({3}, seed).to_vector<double>()) {
      numbers.push_back(scalar::leaf(start));
      tensors.push_back((ones({}, f64) * start).requires_grad_());
    }
    // The second program shares the first one's leaves, so their gradients must add up.
    for (const uint32_t program : {2 * seed, 2 * seed + 1}) {
      const scalar::Value small = run_scalar_program(program, numbers);
      const Tensor real = run_scalar_program(program, tensors);
      CHECK_EQ(small.number, doctest::Approx(real.item<double>()).epsilon(1e-9));

      std::string small_ops, real_ops;
      for (const scalar::Entry* entry : scalar::history(small)) {
        if (!entry->inputs.empty()) small_ops += fmt::format("{} ", entry->op.name);
      }
      for (const TapeEntry& entry : real.tape()) real_ops += fmt::format("{} ", entry.name());
      CHECK_EQ(small_ops, real_ops);

      scalar::backward(small);
      real.backward();
      for (size_t i = 0; i < numbers.size(); ++i) {
        const Tensor gradient = tensors[i].grad();
        const double expected = gradient.defined() ? gradient.item<double>() : 0;
        CHECK_EQ(numbers[i].entry->grad, doctest::Approx(expected).epsilon(1e-9));
      }
    }
  }
}

TEST_CASE("the scalar engine visits an entry once, however many paths lead to it") {
  const tour::scalar::Value x = tour::scalar::leaf(1);
  tour::scalar::Value y = x;
  for (int i = 0; i < 100; ++i) y = y + y;
  CHECK_EQ(tour::scalar::history(y).size(), 101);
  tour::scalar::backward(y);
  CHECK_EQ(x.entry->grad, std::ldexp(1.0, 100));
}
