#include "kernels/ctc.hpp"

#include <algorithm>
#include <numeric>

#include "fused/ctc.hpp"
#include "ops/support.hpp"

namespace spool {
namespace {

void check(const Tensor& log_probs, const CtcTargets& t) {
  require_float("ctc_loss", log_probs);
  require(log_probs.dim() == 2,
          "ctc_loss: expected each frame to be [classes], got frames of shape {}",
          log_probs.shape().from(1));
  require(t.frame_counts.size() == t.label_counts.size(),
          "ctc_loss: got {} sequences of frames, but {} of targets", t.frame_counts.size(),
          t.label_counts.size());
  const auto adds_up = [](const std::vector<int64_t>& counts, int64_t total) {
    return std::all_of(counts.begin(), counts.end(),
                       [&](int64_t n) { return n >= 0 && n <= total; }) &&
           std::reduce(counts.begin(), counts.end()) == total;
  };
  require(adds_up(t.frame_counts, std::ssize(t.frames)) &&
              adds_up(t.label_counts, std::ssize(t.labels)),
          "ctc_loss: the counts do not add up to the frames and the labels");
  for (const int64_t row : t.frames)
    require(row >= 0 && row < log_probs.size(0), "ctc_loss: there is no frame {}", row);
  const int64_t classes = log_probs.size(1);
  require(t.blank >= 0 && t.blank < classes, "ctc_loss: blank {} is out of range for {} classes",
          t.blank, classes);
  for (const int64_t label : t.labels) {
    require(label >= 0 && label < classes && label != t.blank,
            "ctc_loss: target {} is the blank ({}), or out of range for {} classes", label, t.blank,
            classes);
  }
}

/// In the twin, -inf would give its neighbours a gradient of NaN.
constexpr double unreachable = -1e30;

Tensor sequence_loss(const Tensor& log_probs, const Tensor& labels, int64_t blank) {
  const Tensor states = pad(flatten(stack({full_like(labels, blank), labels}, 1)), {0, 1}, {blank});
  const auto shifted = [&](const Tensor& x, int64_t by, Scalar filler) {
    return slice(pad(x, {by, 0}, {filler}), 0, 0, states.size(0));
  };
  const Tensor can_skip = states != shifted(states, 2, blank);
  Tensor alpha = pad(zeros({1}, log_probs.dtype()), {0, states.size(0) - 1}, {unreachable});
  for (const Tensor& frame :
       unbind(clamp(index_select(log_probs, 1, states), {.min = unreachable}))) {
    const Tensor skipping = where(can_skip, shifted(alpha, 2, unreachable), unreachable);
    alpha = logsumexp(stack({alpha, shifted(alpha, 1, unreachable), skipping}), 0) + frame;
  }
  return -logsumexp(slice(alpha, 0, -2));
}

/// The only elements that the loss depends on, as positions in the flattened log-probabilities:
/// for each frame, its blank and then its sequence's labels.
Tensor positions_read(const CtcTargets& targets, int64_t classes) {
  std::vector<int64_t> positions;
  auto frame = targets.frames.begin();
  std::span labels(targets.labels);
  for (size_t i = 0; i < targets.frame_counts.size(); ++i) {
    for (int64_t t = 0; t < targets.frame_counts[i]; ++t, ++frame) {
      positions.push_back(*frame * classes + targets.blank);
      for (const int64_t label : labels.first(targets.label_counts[i]))
        positions.push_back(*frame * classes + label);
    }
    labels = labels.subspan(targets.label_counts[i]);
  }
  return tensor(positions);
}

Gradients differentiate(const CtcTargets& targets, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{composed::ctc_rows(t[0], targets).losses};
    });
  }
  const Tensor slopes = b.saved(1);
  const Tensor scaled = empty(slopes.shape(), slopes.dtype());
  int64_t start = 0;
  for (int64_t i = 0; i < std::ssize(targets.frame_counts); ++i) {
    const int64_t count = targets.frame_counts[i] * (1 + targets.label_counts[i]);
    raw::binary_into(Binary::Mul, raw::slice(slopes, 0, start, count), b.grad()[i],
                     raw::slice(scaled, 0, start, count));
    start += count;
  }
  Tensor gradient = zeros(b.shape(0), slopes.dtype());
  raw::add_rows(flatten(gradient), 0, positions_read(targets, gradient.size(1)), scaled);
  return {std::move(gradient)};
}

}  // namespace

CtcLosses composed::ctc_rows(const Tensor& log_probs, const CtcTargets& targets) {
  check(log_probs, targets);
  const std::vector<Tensor> frames =
      split(index_select(log_probs, 0, tensor(targets.frames)), targets.frame_counts);
  const std::vector<Tensor> labels = split(tensor(targets.labels), targets.label_counts);
  std::vector<Tensor> losses{flatten(slice(log_probs, 0, 0, 0))};
  for (size_t i = 0; i < frames.size(); ++i)
    losses.push_back(flatten(sequence_loss(frames[i], labels[i], targets.blank)));
  const Tensor joined = cat(losses);
  const Tensor impossible = joined > -unreachable / 2;
  return {masked_fill(joined, impossible, 0), impossible};
}

CtcLosses ctc_rows(const Tensor& log_probs, const CtcTargets& targets) {
  check(log_probs, targets);
  Primitive op("ctc", {log_probs});
  op.attribute("blank", targets.blank);
  // Sums over long sequences lose too many digits in Float32.
  const Tensor wide =
      raw::take_rows(flatten(log_probs), 0, positions_read(targets, log_probs.size(1)))
          .to(DType::Float64);
  const Tensor slopes = op.recording() ? zeros_like(wide) : Tensor{};
  kernels::Rows<const double> frames{in(wide)};
  kernels::Rows<double> gradient{out(slopes)};
  std::span labels(targets.labels);
  std::vector<double> values;
  for (size_t i = 0; i < targets.frame_counts.size(); ++i) {
    const int64_t count = targets.frame_counts[i];
    frames.stride = gradient.stride = 1 + targets.label_counts[i];
    values.push_back(kernels::ctc(frames, count, labels.first(targets.label_counts[i]), gradient));
    frames = frames.from(count);
    gradient = gradient.from(count);
    labels = labels.subspan(targets.label_counts[i]);
  }
  const Tensor losses = tensor(values).to(log_probs.dtype());
  const Tensor impossible = isinf(losses);

  op.save(log_probs);
  op.save(op.recording() ? slopes.to(log_probs.dtype()) : slopes);
  return {op.record(masked_fill(losses, impossible, 0),
                    [targets](const Backward& b) { return differentiate(targets, b); }),
          impossible};
}

}  // namespace spool
