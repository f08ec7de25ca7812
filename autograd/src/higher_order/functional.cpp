#include "higher_order/functional.hpp"

#include "calls/scheduler.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

/// A tensor of its own for each input, so that inputs that depend on each other are told apart.
TensorList variables(const TensorList& inputs, bool create_graph) {
  TensorList result;
  for (const Tensor& x : inputs)
    result.push_back(create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_());
  return result;
}

/// `grad`, but outputs that are constants count as zeros.
std::vector<Tensor> pull_back(const TensorList& outputs, const TensorList& seeds,
                              const TensorList& inputs, bool create_graph) {
  require(seeds.empty() || seeds.size() == outputs.size(), "vjp: got {} vectors for {} outputs",
          seeds.size(), outputs.size());
  TensorList recorded;
  GradOptions options{
      .retain_graph = true, .create_graph = create_graph, .materialize_grads = true};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad()) continue;
    recorded.push_back(outputs[i]);
    if (!seeds.empty()) options.grad_outputs.push_back(seeds[i]);
  }
  return grad(recorded, inputs, options);
}

/// The vector that `jvp` moves input number `i` along.
Tensor direction_for(const Tensor& input, size_t i, const Tensor& given) {
  require(is_floating(input.dtype()), "jvp: input {} is {}, but only floats have derivatives", i,
          input.dtype());
  if (!given.defined()) {
    require(input.numel() == 1, "jvp: input {} has shape {}, so it needs a vector of that shape", i,
            input.shape());
    return ones_like(input);
  }
  require(given.shape() == input.shape() && given.dtype() == input.dtype(),
          "jvp: input {} is {} {} and needs a vector like itself, got {} {}", i, input.dtype(),
          input.shape(), given.dtype(), given.shape());
  return given;
}

TensorFunction on_lists(const UnaryFunction& f) {
  return [&f](const std::vector<Tensor>& x) { return f(x[0]); };
}

}  // namespace

std::vector<Tensor> jacobian_of(const Tensor& output, const TensorList& inputs, bool create_graph) {
  std::vector<std::vector<Tensor>> rows(inputs.size());
  const Tensor elements = flatten(output);
  for (int64_t row = 0; row < output.numel(); ++row) {
    const std::vector<Tensor> gradients = pull_back(elements[row], {}, inputs, create_graph);
    for (size_t i = 0; i < inputs.size(); ++i) rows[i].push_back(gradients[i]);
  }
  std::vector<Tensor> blocks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims shape = output.shape().followed_by(inputs[i].shape());
    blocks.push_back(rows[i].empty() ? zeros(shape, inputs[i].dtype())
                                     : reshape(stack(rows[i]), shape));
  }
  return blocks;
}

VjpResult<std::vector<Tensor>> vjp(const TensorFunction& f, const TensorList& inputs,
                                   const TensorList& v, const FunctionalOptions& options) {
  const AtOnce at_once("a derivative");
  const EnableGrad recording;
  const TensorList x = variables(inputs, options.create_graph);
  TensorList outputs = f(x);
  std::vector<Tensor> products = pull_back(outputs, v, x, options.create_graph);
  for (Tensor& output : outputs) output = options.create_graph ? output : output.detach();
  return {outputs, products};
}

// u ↦ uᵀJ is linear, with Jacobian Jᵀ at any u. So pulling v back through it gives Jv.
JvpResult<std::vector<Tensor>> jvp(const TensorFunction& f, const TensorList& inputs,
                                   const TensorList& v, const FunctionalOptions& options) {
  const AtOnce at_once("a derivative");
  require(v.empty() || v.size() == inputs.size(), "jvp: got {} vectors for {} inputs", v.size(),
          inputs.size());
  TensorList directions;
  for (size_t i = 0; i < inputs.size(); ++i)
    directions.push_back(direction_for(inputs[i], i, v.empty() ? Tensor{} : v[i]));

  const EnableGrad recording;
  const TensorList x = variables(inputs, options.create_graph);
  TensorList outputs = f(x);
  TensorList u;
  for (const Tensor& y : outputs)
    u.push_back(
        zeros(y.shape(), is_floating(y.dtype()) ? y.dtype() : DType::Float32).requires_grad_());
  std::vector<Tensor> products =
      pull_back(pull_back(outputs, u, x, true), directions, u, options.create_graph);
  for (Tensor& output : outputs) output = options.create_graph ? output : output.detach();
  return {outputs, products};
}

std::vector<std::vector<Tensor>> jacobian(const TensorFunction& f, const TensorList& inputs,
                                          const FunctionalOptions& options) {
  const AtOnce at_once("a derivative");
  const EnableGrad recording;
  const TensorList x = variables(inputs, options.create_graph);
  std::vector<std::vector<Tensor>> blocks;
  for (const Tensor& output : f(x)) blocks.push_back(jacobian_of(output, x, options.create_graph));
  return blocks;
}

std::vector<std::vector<Tensor>> hessian(const TensorFunction& f, const TensorList& inputs,
                                         const FunctionalOptions& options) {
  const TensorFunction gradient = [&](const std::vector<Tensor>& x) {
    const TensorList y = f(x);
    require(y.size() == 1 && y[0].numel() == 1,
            "hessian: the function must give one tensor of one element");
    return pull_back(y, {}, x, true);
  };
  return jacobian(gradient, inputs, options);
}

VjpResult<Tensor> vjp(const UnaryFunction& f, const Tensor& input, const Tensor& v,
                      const FunctionalOptions& options) {
  const auto [outputs, products] = vjp(on_lists(f), input, v, options);
  return {outputs[0], products[0]};
}

JvpResult<Tensor> jvp(const UnaryFunction& f, const Tensor& input, const Tensor& v,
                      const FunctionalOptions& options) {
  const auto [outputs, products] = jvp(on_lists(f), input, v, options);
  return {outputs[0], products[0]};
}

Tensor jacobian(const UnaryFunction& f, const Tensor& input, const FunctionalOptions& options) {
  return jacobian(on_lists(f), input, options)[0][0];
}

Tensor hessian(const UnaryFunction& f, const Tensor& input, const FunctionalOptions& options) {
  return hessian(on_lists(f), input, options)[0][0];
}

}  // namespace spool
