#include <algorithm>

#include "higher_order/functional.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

/// Every float output, flattened and joined.
Tensor joined(const TensorList& outputs) {
  std::vector<Tensor> parts{zeros({0}, DType::Float64)};
  for (const Tensor& output : outputs) {
    if (output.defined() && is_floating(output.dtype())) parts.push_back(flatten(output));
  }
  return cat(parts);
}

/// `[outputs, elements of x]`, from central differences. `x` is nudged in place, and put back.
Tensor numeric_jacobian(const std::function<Tensor()>& evaluate, int64_t outputs, const Tensor& x,
                        double eps) {
  Tensor rows = zeros({outputs, x.numel()}, DType::Float64);
  const std::vector<double> original = x.to_vector<double>();
  for (int64_t j = 0; j < x.numel(); ++j) {
    const auto set = [&](double value) {
      x.detach().write<double>([&](std::span<double> values) { values[j] = value; });
    };
    set(original[j] + eps);
    const Tensor above = evaluate().detach();
    set(original[j] - eps);
    const Tensor below = evaluate().detach();
    set(original[j]);
    select(rows, 1, j).copy_((above - below) / (2 * eps));
  }
  return rows;
}

/// How far each element is outside the tolerance.
Tensor excess_of(const Tensor& actual, const Tensor& expected, const GradcheckOptions& options) {
  return flatten(abs(actual - expected) - options.atol - options.rtol * abs(expected));
}

/// The Jacobian's rows each start from a gradient of 1, which hides a derivative that ignores it.
bool scales_with_gradient(const Tensor& y, const Tensor& x, const Tensor& jacobian,
                          const GradcheckOptions& options) {
  if (!y.requires_grad()) return true;
  const Tensor seed = -1.5 + cos(arange(y.numel()).to(DType::Float64) + 1) / 3;
  const Tensor pulled =
      grad(y, x, {.grad_outputs = seed, .retain_graph = true, .materialize_grads = true})[0];
  return !any(excess_of(flatten(pulled), matmul(seed, jacobian), options) > 0);
}

}  // namespace

bool gradcheck(const TensorFunction& f, const TensorList& inputs, const GradcheckOptions& options) {
  const EnableGrad recording;
  const Generator draws = current_generator();
  const auto evaluate = [&] {
    const GeneratorScope same_draws(draws);
    return joined(f(inputs));
  };

  bool checked = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    if (!x.defined() || !x.requires_grad()) continue;
    require(
        x.dtype() == DType::Float64,
        "gradcheck: input {} is {}, too coarse for differences; convert with .to(DType::Float64)",
        i, x.dtype());
    checked = true;
    const Tensor y = evaluate();
    const Tensor analytic = reshape(jacobian_of(y, {x}, false)[0], {y.numel(), x.numel()});
    if (!scales_with_gradient(y, x, analytic, options)) {
      require(!options.raise_exception,
              "gradcheck: the gradient of input {} is not in proportion to the output's gradient; "
              "a derivative probably leaves out `* b.grad()`",
              i);
      return false;
    }
    const Tensor numeric = numeric_jacobian(evaluate, analytic.size(0), x, options.eps);
    const Tensor excess = excess_of(analytic, numeric, options);
    if (all(excess <= 0)) continue;
    if (!options.raise_exception) return false;
    const auto worst = argmax(excess).item<int64_t>();
    fail(
        "gradcheck: output element {} by element {} of input {}: the tape gives {}, but "
        "differences give {}",
        worst / x.numel(), worst % x.numel(), i, flatten(analytic)[worst].item(),
        flatten(numeric)[worst].item());
  }
  require(checked,
          "gradcheck: no input requires a gradient; call requires_grad_() on those to check");
  return true;
}

bool gradgradcheck(const TensorFunction& f, const TensorList& inputs,
                   const GradcheckOptions& options) {
  const EnableGrad recording;
  // The gradient is a function of the inputs and of the outputs' own gradient, so both are checked.
  TensorList extended = inputs;
  {
    const GeneratorScope own_draws(Generator(0));
    extended.push_back(randn(joined(f(inputs)).shape(), DType::Float64).requires_grad_());
  }
  TensorList trainable;
  std::copy_if(inputs.begin(), inputs.end(), std::back_inserter(trainable),
               [](const Tensor& x) { return x.defined() && x.requires_grad(); });
  require(!trainable.empty(),
          "gradgradcheck: no input requires a gradient; call requires_grad_() on those to check");
  return gradcheck(
      [&](const std::vector<Tensor>& all) {
        return grad(sum(joined(f(inputs)) * all.back()), trainable,
                    {.create_graph = true, .materialize_grads = true});
      },
      extended, options);
}

}  // namespace spool
