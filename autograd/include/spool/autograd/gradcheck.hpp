#pragma once

#include "spool/autograd/grad.hpp"

namespace spool {

struct GradcheckOptions {
  double eps = 1e-6;
  double atol = 1e-5;
  double rtol = 1e-3;
  /// On a mismatch, throw an Error that describes the worst element. Otherwise return false.
  bool raise_exception = true;
};

/// Checks the gradients of `f` against central differences, for each input that requires one.
/// Those inputs must be Float64. `f` may also reach them directly, as a module does its parameters.
bool gradcheck(const TensorFunction& f, const TensorList& inputs,
               const GradcheckOptions& options = {});

/// The same for the second derivatives: `gradcheck` of `f`'s gradient.
bool gradgradcheck(const TensorFunction& f, const TensorList& inputs,
                   const GradcheckOptions& options = {});

}  // namespace spool
