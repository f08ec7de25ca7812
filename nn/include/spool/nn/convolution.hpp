#pragma once

#include "spool/nn/lift.hpp"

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
  /// The layout of a bare 3-dim tensor. A batch's own layout wins.
  bool batch_first = false;
};

/// A convolution along time, with the channels in the last dim. Each sequence is padded on its own,
/// and gets its own output length: 0 if it is empty, or too short for the kernel.
class Conv1d : public SequenceLayer {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
         const Conv1dOptions& options = {});
  void visit(Visitor& v) override;
  PackedSequence forward(const PackedSequence& x) const override;

  Tensor weight;  ///< `[out_channels, in_channels / groups, kernel_size]`
  Tensor bias;    ///< `[out_channels]`, or undefined

 private:
  Conv1dOptions options_;
  int64_t zeros_before_;
  int64_t zeros_after_;
};

}  // namespace spool::nn
