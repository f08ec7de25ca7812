#pragma once

#include <vector>

#include "spool/autograd/tensor.hpp"

// Gradients that are split over the ranks of a job, as optimizers see them.
namespace spool {

/// The ranks that each hold a share. All but `share_of` is collective.
class Peers {
 public:
  enum class Contents : uint8_t { Weights, Gradient, State };

  /// A flat view of this rank's elements of a contiguous tensor.
  virtual Tensor share_of(const Tensor& whole) const = 0;
  /// Fills in the other ranks' shares of each tensor.
  virtual void gather(Contents contents, const std::vector<Tensor>& wholes) const = 0;
  /// Each rank's number, such as the norm of its share.
  virtual std::vector<double> collect(double own) const = 0;

 protected:
  ~Peers() = default;
};

/// Gives the leaf a gradient of which only this rank's share is right. `grad()` then throws.
void set_split_gradient(const Tensor& leaf, const Tensor& gradient, const Peers& peers);

/// Makes a split gradient whole. It is collective if the gradient is split.
void gather_gradient(const Tensor& leaf);

inline Tensor gathered_gradient(const Tensor& leaf) {
  gather_gradient(leaf);
  return leaf.grad();
}

struct GradientShare {
  Tensor values;
  /// Null if `values` is all of `grad()`.
  const Peers* peers = nullptr;
};

GradientShare gradient_share(const Tensor& leaf);

}  // namespace spool
