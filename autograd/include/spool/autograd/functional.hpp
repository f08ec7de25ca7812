#pragma once

#include "spool/autograd/grad.hpp"

/// @file
/// Derivatives of a function at a point. Inputs need not require gradients, and no `grad()`
/// changes.

namespace spool {

using UnaryFunction = std::function<Tensor(const Tensor&)>;

struct FunctionalOptions {
  /// Gives results that can be differentiated in turn.
  bool create_graph = false;
};

template <class T>
struct VjpResult {
  T output;
  T vjp;
};

/// `f`'s output, and `v` times its Jacobian. An output of one element needs no `v`.
VjpResult<Tensor> vjp(const UnaryFunction& f, const Tensor& input, const Tensor& v = {},
                      const FunctionalOptions& options = {});
VjpResult<std::vector<Tensor>> vjp(const TensorFunction& f, const TensorList& inputs,
                                   const TensorList& v = {}, const FunctionalOptions& options = {});

template <class T>
struct JvpResult {
  T output;
  T jvp;
};

/// `f`'s output, and its Jacobian times `v`: how the output moves as the input moves along `v`. An
/// input of one element needs no `v`. As in PyTorch it takes two backward passes, the second
/// through the first, so `f` must be differentiable twice.
JvpResult<Tensor> jvp(const UnaryFunction& f, const Tensor& input, const Tensor& v = {},
                      const FunctionalOptions& options = {});
JvpResult<std::vector<Tensor>> jvp(const TensorFunction& f, const TensorList& inputs,
                                   const TensorList& v = {}, const FunctionalOptions& options = {});

/// Shaped as the output followed by the input. The second form gives `result[output][input]`.
Tensor jacobian(const UnaryFunction& f, const Tensor& input, const FunctionalOptions& options = {});
std::vector<std::vector<Tensor>> jacobian(const TensorFunction& f, const TensorList& inputs,
                                          const FunctionalOptions& options = {});

/// The second derivatives of a function whose output has one element, shaped as the input twice.
Tensor hessian(const UnaryFunction& f, const Tensor& input, const FunctionalOptions& options = {});
std::vector<std::vector<Tensor>> hessian(const TensorFunction& f, const TensorList& inputs,
                                         const FunctionalOptions& options = {});

}  // namespace spool
