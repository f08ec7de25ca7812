#include "spool/nn/convolution.hpp"

#include "batch/packing.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
               const Conv1dOptions& options)
    : SequenceLayer({options.batch_first}), options_(options) {
  require_positive("Conv1d", "in_channels", in_channels);
  require_positive("Conv1d", "out_channels", out_channels);
  require_positive("Conv1d", "kernel_size", kernel_size);
  require_positive("Conv1d", "stride", options.stride);
  require_positive("Conv1d", "dilation", options.dilation);
  require(
      options.groups > 0 && in_channels % options.groups == 0 && out_channels % options.groups == 0,
      "Conv1d: {} input and {} output channels do not divide into {} groups", in_channels,
      out_channels, options.groups);
  if (const int64_t* amount = std::get_if<int64_t>(&options.padding)) {
    require(*amount >= 0 && *amount <= INT32_MAX, "Conv1d: padding must be from 0 to {}, got {}",
            INT32_MAX, *amount);
    zeros_before_ = zeros_after_ = *amount;
  } else {
    const bool same = std::get<Padding>(options.padding) == Padding::Same;
    require(!same || options.stride == 1, "Conv1d: Padding::Same needs a stride of 1, got {}",
            options.stride);
    const int64_t reach = options.dilation * (kernel_size - 1);
    zeros_before_ = same ? reach / 2 : reach;
    zeros_after_ = reach - zeros_before_;
  }
  const int64_t fan = in_channels / options.groups * kernel_size;
  weight =
      uniform_parameter("weight", {out_channels, in_channels / options.groups, kernel_size}, fan);
  if (options.bias) bias = uniform_parameter("bias", {out_channels}, fan);
}

void Conv1d::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
}

PackedSequence Conv1d::forward(const PackedSequence& x) const {
  const int64_t groups = options_.groups;
  const int64_t kernel = weight.size(2);
  require(x.data().shape().from(1) == Dims{groups * weight.size(1)},
          "Conv1d: expected each token to be {} channels, got tokens of shape {}; channels lie "
          "along the last dim",
          groups * weight.size(1), x.data().shape().from(1));
  std::vector<int64_t> lengths = x.lengths();
  for (int64_t& length : lengths) {
    const int64_t slack =
        zeros_before_ + length + zeros_after_ - options_.dilation * (kernel - 1) - 1;
    length = length == 0 || slack < 0 ? 0 : slack / options_.stride + 1;
  }

  // Each output gathers its window. A tap outside its sequence reads an extra row of zeros.
  const Packing& from = Packing::of(x);
  const Packing to(lengths);
  std::vector<Tensor> taps(kernel);
  for (int64_t tap = 0; tap < kernel; ++tap) {
    taps[tap] = to.index([&](int64_t sequence, int64_t step) {
      const int64_t at = step * options_.stride + tap * options_.dilation - zeros_before_;
      return at >= 0 && at < from.lengths[sequence] ? from.token(sequence, at) : from.tokens;
    });
  }
  const Tensor by_group = reshape(pad(x.data(), {0, 0, 0, 1}), {from.tokens + 1, groups, -1});
  const Tensor windows = index_select(transpose(by_group, 0, 1), 1, flatten(stack(taps, 1)));
  const Tensor filters = reshape(transpose(weight, 1, 2), {groups, weight.size(0) / groups, -1});
  const Tensor products =
      matmul(reshape(windows, {groups, to.tokens, filters.size(2)}), transpose(filters, 1, 2));
  const Tensor y = flatten(transpose(products, 0, 1), 1);
  return {bias.defined() ? y + bias : y, lengths};
}

}  // namespace spool::nn
