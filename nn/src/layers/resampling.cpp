#include "spool/nn/resampling.hpp"

#include <limits>

#include "batch/inputs.hpp"
#include "batch/maximum.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {
namespace {

/// A kernel sliding along the longer of two sequences: a window for each token of the shorter.
struct Sliding {
  int64_t kernel_size;
  int64_t stride;
  int64_t padding;
  int64_t dilation = 1;

  int64_t span() const { return dilation * (kernel_size - 1) + 1; }
  int64_t start(int64_t window) const { return window * stride - padding; }

  void check(const char* layer, int64_t most_padding) const {
    require_positive(layer, "kernel_size", kernel_size);
    require_positive(layer, "stride", stride);
    require_positive(layer, "dilation", dilation);
    require(padding >= 0 && padding <= most_padding, "{}: padding must be from 0 to {}, got {}",
            layer, most_padding, padding);
  }

  /// How many windows each sequence has.
  Packing windows_over(std::vector<int64_t> lengths, bool ceil_mode) const {
    for (int64_t& length : lengths) {
      const int64_t slack = length + 2 * padding - span() + (ceil_mode ? stride - 1 : 0);
      const int64_t last = slack / stride;
      length = length == 0 || slack < 0 ? 0 : start(last) < length ? last + 1 : last;
    }
    return Packing(std::move(lengths));
  }

  /// `[kernel_size × windows]` rows of `covered`. A tap outside its sequence is one past them all.
  Tensor taps(const Packing& windows, const Packing& covered) const {
    std::vector<Tensor> rows(kernel_size);
    for (int64_t tap = 0; tap < kernel_size; ++tap) {
      rows[tap] = windows.index([&](int64_t sequence, int64_t window) {
        const int64_t at = start(window) + tap * dilation;
        return at >= 0 && at < covered.lengths[sequence] ? covered.token(sequence, at)
                                                         : covered.tokens;
      });
    }
    return cat(rows);
  }

  /// `[kernel_size, windows, ...]`, with `outside` where a tap is outside its sequence.
  Tensor read(const char* layer, const PackedSequence& x, const Packing& windows,
              double outside) const {
    const Tensor tokens = x.data();
    require(is_floating(tokens.dtype()), "{}: expected floats, got {}", layer, tokens.dtype());
    const Tensor extended = cat({tokens, full(tokens.shape().with(0, 1), outside, tokens.dtype())});
    return reshape(index_select(extended, 0, taps(windows, Packing::of(x))),
                   Dims{kernel_size}.followed_by(tokens.shape().with(0, windows.tokens)));
  }
};

Sliding sliding_of(int64_t kernel_size, const MaxPool1dOptions& o) {
  return {kernel_size, o.stride.value_or(kernel_size), o.padding, o.dilation};
}
Sliding sliding_of(int64_t kernel_size, const AvgPool1dOptions& o) {
  return {kernel_size, o.stride.value_or(kernel_size), o.padding};
}
Sliding sliding_of(int64_t kernel_size, const ConvTranspose1dOptions& o) {
  return {kernel_size, o.stride, o.padding, o.dilation};
}

}  // namespace

MaxPool1d::MaxPool1d(int64_t kernel_size, const MaxPool1dOptions& options)
    : SlidingLayer("MaxPool1d", options.batch_first), kernel_size_(kernel_size), options_(options) {
  sliding_of(kernel_size, options).check("MaxPool1d", kernel_size / 2);
}

PackedSequence MaxPool1d::forward(const PackedSequence& x) const {
  const Sliding sliding = sliding_of(kernel_size_, options_);
  const Packing windows = sliding.windows_over(x.lengths(), options_.ceil_mode);
  const Tensor taps =
      sliding.read("MaxPool1d", x, windows, -std::numeric_limits<double>::infinity());
  return {maximum_of_rows(taps), windows.lengths};
}

AvgPool1d::AvgPool1d(int64_t kernel_size, const AvgPool1dOptions& options)
    : SlidingLayer("AvgPool1d", options.batch_first), kernel_size_(kernel_size), options_(options) {
  sliding_of(kernel_size, options).check("AvgPool1d", kernel_size / 2);
}

PackedSequence AvgPool1d::forward(const PackedSequence& x) const {
  const Sliding sliding = sliding_of(kernel_size_, options_);
  const Packing windows = sliding.windows_over(x.lengths(), options_.ceil_mode);
  const int64_t margin = options_.count_include_pad ? options_.padding : 0;
  const Tensor counts = windows.index([&](int64_t sequence, int64_t window) {
    const int64_t start = sliding.start(window);
    return std::min(start + kernel_size_, x.lengths()[sequence] + margin) -
           std::max(start, -margin);
  });
  const Tensor totals = sum(sliding.read("AvgPool1d", x, windows, 0), 0);
  return {totals / beside(totals, counts), windows.lengths};
}

ConvTranspose1d::ConvTranspose1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                                 const ConvTranspose1dOptions& options)
    : SlidingLayer("ConvTranspose1d", options.batch_first), options_(options) {
  const char* const name = "ConvTranspose1d";
  require_positive(name, "in_channels", in_channels);
  require_positive(name, "out_channels", out_channels);
  sliding_of(kernel_size, options).check(name, INT32_MAX);
  const int64_t groups = options.groups;
  require(groups > 0 && in_channels % groups == 0 && out_channels % groups == 0,
          "{}: {} input and {} output channels do not divide into {} groups", name, in_channels,
          out_channels, groups);
  const int64_t most = std::max(options.stride, options.dilation) - 1;
  require(options.output_padding >= 0 && options.output_padding <= most,
          "{}: output_padding must be from 0 to {}, below the stride or the dilation, got {}", name,
          most, options.output_padding);
  const int64_t fan = out_channels / groups * kernel_size;
  weight = uniform_parameter("weight", {in_channels, out_channels / groups, kernel_size}, fan);
  if (options.bias) bias = uniform_parameter("bias", {out_channels}, fan);
}

void ConvTranspose1d::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
}

PackedSequence ConvTranspose1d::forward(const PackedSequence& x) const {
  require(x.data().shape().from(1) == Dims{weight.size(0)},
          "ConvTranspose1d: expected each token to be {} channels, got tokens of shape {}; "
          "channels lie along the last dim",
          weight.size(0), x.data().shape().from(1));
  const Sliding sliding = sliding_of(weight.size(2), options_);
  std::vector<int64_t> lengths = x.lengths();
  for (int64_t& length : lengths) {
    const int64_t end = sliding.start(length - 1) + sliding.span() + options_.output_padding;
    length = length == 0 ? 0 : std::max<int64_t>(end - options_.padding, 0);
  }

  const Packing& from = Packing::of(x);
  const Packing to(lengths);
  const int64_t groups = options_.groups;
  const int64_t group_size = weight.size(0) / groups;
  const int64_t channels = groups * weight.size(1);
  const Tensor by_group = transpose(reshape(x.data(), {from.tokens, groups, group_size}), 0, 1);
  const Tensor filters =
      reshape(permute(weight, {2, 0, 1}), {sliding.kernel_size, groups, group_size, -1});
  const Tensor shares = transpose(matmul(by_group, filters), 1, 2);
  // What falls outside its sequence goes to an extra row, which is dropped.
  const Tensor totals = index_add(zeros({to.tokens + 1, channels}, shares.dtype()), 0,
                                  sliding.taps(from, to), reshape(shares, {-1, channels}));
  const Tensor y = slice(totals, 0, 0, to.tokens);
  return {bias.defined() ? y + bias : y, lengths};
}

}  // namespace spool::nn
