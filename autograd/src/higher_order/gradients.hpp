#pragma once

#include "tape/backward.hpp"

namespace spool {

/// Runs a pass, and returns each target's gradient. One that the roots do not depend on is
/// undefined. No `grad()` changes.
std::vector<Tensor> gradients_at_targets(Pass pass);

/// The same for a pass that ends at its targets, with each gradient in its lightest form. A target
/// that is named twice gets it once.
Gradients shares_at_targets(Pass pass);

/// `GradientSum::add`, as an op that is itself recorded.
void add_recorded(GradientSum& sum, Gradient&& share, const Dims& shape);

}  // namespace spool
