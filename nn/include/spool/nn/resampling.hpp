#pragma once

#include <optional>

#include "spool/nn/lift.hpp"

/// @file
/// Layers that shorten or lengthen sequences, with the channels in the last dim. Each sequence is
/// padded on its own, and gets its own output length: 0 if it is empty, or too short.

namespace spool::nn {

struct MaxPool1dOptions {
  /// The kernel size, unless given.
  std::optional<int64_t> stride{};
  /// At each end, and at most half the kernel size.
  int64_t padding = 0;
  int64_t dilation = 1;
  /// Keeps a last window that runs past the end.
  bool ceil_mode = false;
  /// The layout of a bare 3-dim tensor, which is refused unless this is given.
  std::optional<bool> batch_first{};
};

/// Each channel's maximum over each window. The first of equal maxima gets the gradient.
class MaxPool1d : public detail::SlidingLayer {
 public:
  explicit MaxPool1d(int64_t kernel_size, const MaxPool1dOptions& options = {});
  PackedSequence forward(const PackedSequence& x) const override;

 private:
  int64_t kernel_size_;
  MaxPool1dOptions options_;
};

struct AvgPool1dOptions {
  /// The kernel size, unless given.
  std::optional<int64_t> stride{};
  /// Zeros at each end, and at most half the kernel size.
  int64_t padding = 0;
  /// Keeps a last window that runs past the end.
  bool ceil_mode = false;
  /// Whether the zeros of `padding` count in a mean.
  bool count_include_pad = true;
  /// The layout of a bare 3-dim tensor, which is refused unless this is given.
  std::optional<bool> batch_first{};
};

/// Each channel's mean over each window.
class AvgPool1d : public detail::SlidingLayer {
 public:
  explicit AvgPool1d(int64_t kernel_size, const AvgPool1dOptions& options = {});
  PackedSequence forward(const PackedSequence& x) const override;

 private:
  int64_t kernel_size_;
  AvgPool1dOptions options_;
};

struct ConvTranspose1dOptions {
  int64_t stride = 1;
  /// Outputs dropped at each end.
  int64_t padding = 0;
  /// Outputs added after the last. It must be less than the stride or the dilation.
  int64_t output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  int64_t dilation = 1;
  /// The layout of a bare 3-dim tensor, which is refused unless this is given.
  std::optional<bool> batch_first{};
};

/// The transpose of Conv1d: each token adds to a window of outputs, `stride` on from the last.
class ConvTranspose1d : public detail::SlidingLayer {
 public:
  ConvTranspose1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                  const ConvTranspose1dOptions& options = {});
  void visit(Visitor& v) override;
  PackedSequence forward(const PackedSequence& x) const override;

  Tensor weight;  ///< `[in_channels, out_channels / groups, kernel_size]`
  Tensor bias;    ///< `[out_channels]`, or undefined

 private:
  ConvTranspose1dOptions options_;
};

}  // namespace spool::nn
