#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "spool/autograd/tensor.hpp"

namespace spool {

class GradientSum;

namespace detail {
struct Entry;
}

/// One op's contribution to the gradient of one of its inputs.
struct Gradient {
  enum class Extent : uint8_t { Whole, Region, Rows, Product, Elements };

  /// No contribution.
  Gradient() = default;
  /// To the whole input. If the op broadcast that input, the engine sums `whole` back to its shape.
  Gradient(Tensor whole) : values(std::move(whole)) {}
  /// To the positions `start`, `start + step`, … along `dim`. The rest gets nothing, at no cost.
  static Gradient region(Tensor values, int64_t dim, int64_t start, int64_t step = 1);
  /// To the positions `index` along `dim`, which may repeat.
  static Gradient rows(Tensor values, int64_t dim, Tensor index);
  /// To an `[m, n]` input: the sum of the outer products of the rows of `[..., m]` and `[..., n]`.
  /// The engine joins many of these into one large product.
  static Gradient product(Tensor values, Tensor factor);
  /// To as many elements as `values` has, from number `start` on in row-major order. If `index` is
  /// set, its pairs are where the stretches start and end that were reached. The rest is zeros.
  static Gradient elements(Tensor values, int64_t start);

  Tensor values;
  Extent extent = Extent::Whole;
  int64_t dim = 0;
  int64_t start = 0;
  int64_t step = 1;
  Tensor index;
  Tensor factor;
};

/// One Gradient for each input, in order.
using Gradients = std::vector<Gradient>;

/// What the engine hands to a derivative.
class Backward {
 public:
  Backward(const std::shared_ptr<detail::Entry>& entry, std::span<Tensor> gradients,
           std::span<const uint8_t> needed, bool retains_graph, const GradientSum* sums = nullptr)
      : entry_(entry),
        gradients_(gradients),
        needed_(needed),
        retains_graph_(retains_graph),
        sums_(sums) {}

  /// The gradient with respect to an output: zeros, if nothing used that output. In your own
  /// Primitive you may write to it.
  const Tensor& grad(size_t output = 0) const;
  /// Whether anything used that output.
  bool has_grad(size_t output) const;
  /// What the op saved, in the order that it saved it.
  Tensor saved(size_t index) const;
  /// Whether this pass wants that input's gradient. One that it does not want is ignored.
  bool needs(size_t input) const { return input < needed_.size() && needed_[input] != 0; }
  size_t inputs() const { return needed_.size(); }
  /// The shape of an input.
  Dims shape(size_t input) const;
  /// Whether another pass may come. If not, a saved temporary can serve as scratch space.
  bool retains_graph() const { return retains_graph_; }

  /// The gradients of `twin`, a function that computes the same outputs from simple ops. A fused
  /// primitive returns this when `is_grad_enabled()`, and so has derivatives of every order.
  /// The op must have saved all its inputs first, in order.
  Gradients through(
      const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& twin) const;

  /// @private
  const std::shared_ptr<detail::Entry>& entry() const { return entry_; }
  /// @private
  std::span<Tensor> gradients() const { return gradients_; }
  /// @private
  const GradientSum* sums() const { return sums_; }

 private:
  const std::shared_ptr<detail::Entry>& entry_;
  std::span<Tensor> gradients_;
  std::span<const uint8_t> needed_;
  bool retains_graph_;
  const GradientSum* sums_;
};

}  // namespace spool
