#pragma once

#include <string>

#include "spool/autograd/tensor.hpp"

// What modules, optimizers and MPI note on a tensor, so that a step can refuse to train wrongly.
namespace spool {

class Peers;

/// Equal for two handles if `is` holds between them.
const void* identity_of(const Tensor& tensor);

/// Lets `+=` under NoGrad write to it, though several variables hold it.
void mark_as_state(const Tensor& tensor);

/// Whether it requires a gradient, or `requires_grad_(false)` has said that it should not.
bool is_trainable_or_frozen(const Tensor& tensor);

/// @name Forgotten layers
/// A layer's new weight is unclaimed until a `visit` names it, an optimizer takes it, or it is
/// frozen.
/// @{
void mark_as_unclaimed(const Tensor& weight);
void claim(const Tensor& tensor);
/// The name and shape of an unclaimed weight that was reached by a pass which added to the gradient
/// of `leaf`, or "".
std::string unclaimed_beside(const Tensor& leaf);
/// @}

/// It changes with each pass that reaches the leaf, and with `set_grad`.
uint64_t gradient_version(const Tensor& leaf);

bool is_all_finite(const Tensor& floats);

/// @name Ranks
/// A pass that reaches a replicated leaf leaves all its leaves with only this rank's gradient.
/// @{
void count_replicas(const Tensor& leaf, const Peers& peers, int change);
/// The ranks that have not summed the leaf's gradient since such a pass, or null.
const Peers* unsummed_over(const Tensor& leaf);
void mark_gradient_summed(const Tensor& leaf);
/// @}

}  // namespace spool
