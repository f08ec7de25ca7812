#pragma once

#include "spool/nn/layers.hpp"
#include "spool/nn/scan.hpp"

/// @file
/// Recurrences whose gates do not depend on the state, so that no product waits for a step.

namespace spool::nn {
namespace detail {
ScanResult<PackedSequence, Tensor> linear_recurrence(const AnyInput& a, const AnyInput& b,
                                                     const Tensor& initial, bool batch_first);
}

/// `h = a * h + b` along each sequence, element by element. Each token of `a` broadcasts to one of
/// `b`. The state has a token for each sequence, without the batch dim for a bare single sequence,
/// and undefined means zeros.
template <Input X>
ScanResult<X, Tensor> linear_recurrence(const AnyInput& a, const X& b, const Tensor& initial = {},
                                        const TimeOptions& options = {}) {
  const auto [h, state] = detail::linear_recurrence(a, b, initial, options.batch_first);
  return {like(b, h, options), state};
}

struct MinGRUOptions {
  bool bias = true;
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
};

/// `h = (1 - z) h + z linear_h(x)`, where `z = sigmoid(linear_z(x))` (Feng et al., 2024). Its state
/// is a one-layer GRU's: `[1, batch, hidden_size]`.
class MinGRU : public Module {
 public:
  MinGRU(int64_t input_size, int64_t hidden_size, const MinGRUOptions& options = {});
  void visit(Visitor& v) override;

  template <Input X>
  RecurrentResult<X, Tensor> operator()(const X& input, const Tensor& state = {}) const {
    const auto [h, last] = run(input, state);
    return {like(input, h, {batch_first_}), last};
  }

  Linear linear_z;
  Linear linear_h;

 private:
  RecurrentResult<PackedSequence, Tensor> run(const AnyInput& input, const Tensor& state) const;

  bool batch_first_;
};

}  // namespace spool::nn
