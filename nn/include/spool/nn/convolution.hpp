#pragma once

#include "spool/nn/carried.hpp"

namespace spool::nn {

/// Zeros that keep each sequence's length: around it, or all before it.
enum class Padding : uint8_t { Same, Causal };

struct Conv1dOptions {
  int64_t stride = 1;
  /// A number is the zeros at each end.
  std::variant<int64_t, Padding> padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  /// The layout of a bare 3-dim tensor, which is refused unless this is given.
  std::optional<bool> batch_first{};
};

/// What a causal Conv1d carries. carried.hpp describes such states.
struct ConvState {
  /// The last inputs: `[dilation × (kernel_size - 1), batch, in_channels]`.
  Tensor tail{};
  /// These decide where a stride next falls.
  Offsets offsets{};

  ConvState select(const std::vector<int64_t>& indices) const {
    return {nn::select(tail, indices), offsets.select(indices)};
  }
  ConvState detach() const { return {tail.defined() ? tail.detach() : tail, offsets}; }
};

/// A convolution along time, with the channels in the last dim. Each sequence is padded on its own,
/// and gets its own output length: 0 if it is empty, or too short for the kernel.
class Conv1d : public detail::SlidingLayer {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
         const Conv1dOptions& options = {});
  /// Uses these very tensors. `offsets` may be undefined.
  Conv1d(Tensor filters, Tensor offsets, const Conv1dOptions& options);
  void visit(Visitor& v) override;
  PackedSequence forward(const PackedSequence& x) const override;

  using SlidingLayer::operator();
  /// Continues each sequence. It needs `Padding::Causal`.
  template <Input X>
  Continued<X, ConvState> operator()(const X& chunk, const ConvState& state) const {
    require_layout(chunk);
    const auto [output, next] = run(to_packed(chunk, time_options()), state);
    return {like(chunk, output, time_options()), next};
  }

  Tensor weight;  ///< `[out_channels, in_channels / groups, kernel_size]`
  Tensor bias;    ///< `[out_channels]`, or undefined

 private:
  Continued<PackedSequence, ConvState> run(const PackedSequence& x, const ConvState& state) const;
  void check_channels(const PackedSequence& x) const;
  /// `row_of(sequence, step)` says which of `rows` a tap reads, counting from its first window.
  /// One past them all is zeros.
  PackedSequence convolve(const Tensor& rows, const std::vector<int64_t>& lengths,
                          const std::function<int64_t(int64_t, int64_t)>& row_of) const;

  Conv1dOptions options_;
  int64_t zeros_before_;
  int64_t zeros_after_;
};

/// Conv1d with your own `[out_channels, in_channels / groups, kernel_size]` weight. The channels of
/// `input` are its last dim.
template <Input X>
X conv1d(const X& input, const Tensor& weight, const Tensor& bias = {},
         const Conv1dOptions& options = {}) {
  return Conv1d(weight, bias, options)(input);
}

}  // namespace spool::nn
