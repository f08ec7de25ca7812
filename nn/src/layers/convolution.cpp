#include "spool/nn/convolution.hpp"

#include "batch/offsets.hpp"
#include "batch/packing.hpp"
#include "fused/taps.hpp"
#include "layers/parameters.hpp"

namespace spool::nn {

namespace {

Tensor random_filters(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                      int64_t groups) {
  require_positive("Conv1d", "in_channels", in_channels);
  require_positive("Conv1d", "out_channels", out_channels);
  require_positive("Conv1d", "kernel_size", kernel_size);
  require(groups > 0 && in_channels % groups == 0 && out_channels % groups == 0,
          "Conv1d: {} input and {} output channels do not divide into {} groups", in_channels,
          out_channels, groups);
  return uniform_parameter("weight", {out_channels, in_channels / groups, kernel_size},
                           in_channels / groups * kernel_size);
}

}  // namespace

Conv1d::Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
               const Conv1dOptions& options)
    : Conv1d(random_filters(in_channels, out_channels, kernel_size, options.groups), {}, options) {
  if (options.bias) bias = uniform_parameter("bias", {out_channels}, weight.size(1) * kernel_size);
}

Conv1d::Conv1d(Tensor filters, Tensor offsets, const Conv1dOptions& options)
    : SlidingLayer("Conv1d", options.batch_first),
      weight(std::move(filters)),
      bias(std::move(offsets)),
      options_(options) {
  require(weight.dim() == 3 && weight.numel() > 0 && options.groups > 0 &&
              weight.size(0) % options.groups == 0,
          "Conv1d: expected a weight of [out_channels, in_channels / groups, kernel_size] for {} "
          "groups, got shape {}",
          options.groups, weight.shape());
  if (bias.defined()) {
    require(bias.shape() == weight.shape().first(1), "Conv1d: expected a bias of shape {}, got {}",
            weight.shape().first(1), bias.shape());
  }
  require_positive("Conv1d", "stride", options.stride);
  require_positive("Conv1d", "dilation", options.dilation);
  if (const int64_t* amount = std::get_if<int64_t>(&options.padding)) {
    require(*amount >= 0 && *amount <= INT32_MAX, "Conv1d: padding must be from 0 to {}, got {}",
            INT32_MAX, *amount);
    zeros_before_ = zeros_after_ = *amount;
  } else {
    const bool same = std::get<Padding>(options.padding) == Padding::Same;
    require(!same || options.stride == 1, "Conv1d: Padding::Same needs a stride of 1, got {}",
            options.stride);
    const int64_t reach = options.dilation * (weight.size(2) - 1);
    zeros_before_ = same ? reach / 2 : reach;
    zeros_after_ = reach - zeros_before_;
  }
}

void Conv1d::visit(Visitor& v) {
  v("weight", weight);
  v("bias", bias);
}

void Conv1d::check_channels(const PackedSequence& x) const {
  const int64_t channels = options_.groups * weight.size(1);
  require(x.data().shape().from(1) == Dims{channels},
          "Conv1d: expected each token to be {} channels, got tokens of shape {}; channels lie "
          "along the last dim",
          channels, x.data().shape().from(1));
}

PackedSequence Conv1d::forward(const PackedSequence& x) const {
  check_channels(x);
  std::vector<int64_t> lengths = x.lengths();
  for (int64_t& length : lengths) {
    const int64_t slack =
        zeros_before_ + length + zeros_after_ - options_.dilation * (weight.size(2) - 1) - 1;
    length = length == 0 || slack < 0 ? 0 : slack / options_.stride + 1;
  }
  const Packing& from = Packing::of(x);
  return convolve(x.data(), lengths, [&](int64_t sequence, int64_t step) {
    const int64_t at = step - zeros_before_;
    return at >= 0 && at < from.lengths[sequence] ? from.token(sequence, at) : from.tokens;
  });
}

Continued<PackedSequence, ConvState> Conv1d::run(const PackedSequence& x,
                                                 const ConvState& state) const {
  require(zeros_after_ == 0 && zeros_before_ == options_.dilation * (weight.size(2) - 1),
          "Conv1d: only a causal convolution can carry a state; set .padding = Padding::Causal");
  check_channels(x);
  const std::vector<int64_t> seen = steps_of("Conv1d", state.offsets, x.size());
  const Dims shape{zeros_before_, x.size(), x.data().size(1)};
  const Tensor tail = state.tail.defined() ? state.tail : zeros(shape, x.data().dtype());
  require(tail.shape() == shape,
          "Conv1d: expected a state whose tail is {}, which is [reach, batch, channels], got {}",
          shape, tail.shape());

  // Each sequence is its tail and then its chunk.
  const Packing& from = Packing::of(x);
  const Tensor rows = cat({x.data(), flatten(tail, 0, 1)});
  const auto row_of = [&](int64_t sequence, int64_t step) {
    return step < zeros_before_ ? from.tokens + step * from.size() + sequence
                                : from.token(sequence, step - zeros_before_);
  };
  const int64_t stride = options_.stride;
  const auto skipped = [&](int64_t sequence) {
    return (stride - seen[sequence] % stride) % stride;
  };
  std::vector<int64_t> lengths = x.lengths();
  for (int64_t i = 0; i < x.size(); ++i)
    lengths[i] = (lengths[i] - skipped(i) + stride - 1) / stride;
  const Tensor last =
      Packing(std::vector(x.size(), zeros_before_)).index([&](int64_t sequence, int64_t step) {
        return row_of(sequence, from.lengths[sequence] + step);
      });
  return {convolve(rows, lengths,
                   [&](int64_t sequence, int64_t step) {
                     return row_of(sequence, skipped(sequence) + step);
                   }),
          {reshape(index_select(rows, 0, last), shape), advanced(seen, x)}};
}

PackedSequence Conv1d::convolve(const Tensor& rows, const std::vector<int64_t>& lengths,
                                const std::function<int64_t(int64_t, int64_t)>& row_of) const {
  const int64_t groups = options_.groups;
  const int64_t kernel = weight.size(2);
  const Packing to(lengths);
  const Tensor taps = empty({to.tokens, kernel}, DType::Int64);
  taps.write([&](std::span<int64_t> row) {
    for (int64_t sequence = 0; sequence < to.size(); ++sequence) {
      for (int64_t step = 0; step < lengths[sequence]; ++step) {
        for (int64_t tap = 0; tap < kernel; ++tap) {
          row[to.token(sequence, step) * kernel + tap] =
              row_of(sequence, step * options_.stride + tap * options_.dilation);
        }
      }
    }
  });
  const auto biased = [&](const Tensor& y) { return bias.defined() ? y + bias : y; };
  if (weight.size(0) == groups && weight.size(1) == 1)  // no channel meets another
    return {biased(sum_of_taps(rows, taps, squeeze(weight, 1).t())), lengths};

  const Tensor padded = pad(rows, {0, 0, 0, 1});
  const Tensor filters = reshape(transpose(weight, 1, 2), {groups, weight.size(0) / groups, -1});
  if (groups == 1) {
    const Tensor windows =
        reshape(index_select(padded, 0, flatten(taps)), {to.tokens, filters.size(2)});
    return {linear(windows, squeeze(filters, 0), bias), lengths};
  }
  const Tensor by_group = reshape(padded, {-1, groups, weight.size(1)});
  const Tensor windows = index_select(transpose(by_group, 0, 1), 1, flatten(taps));
  const Tensor products =
      matmul(reshape(windows, {groups, to.tokens, filters.size(2)}), transpose(filters, 1, 2));
  return {biased(flatten(transpose(products, 0, 1), 1)), lengths};
}

}  // namespace spool::nn
