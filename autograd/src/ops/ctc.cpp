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
  require(
      adds_up(t.frame_counts, log_probs.size(0)) && adds_up(t.label_counts, std::ssize(t.labels)),
      "ctc_loss: the counts do not add up to the frames and the labels");
  const int64_t classes = log_probs.size(1);
  require(t.blank >= 0 && t.blank < classes, "ctc_loss: blank {} is out of range for {} classes",
          t.blank, classes);
  for (const int64_t label : t.labels) {
    require(label >= 0 && label < classes && label != t.blank,
            "ctc_loss: target {} is the blank ({}), or out of range for {} classes", label, t.blank,
            classes);
  }
}

Tensor sequence_loss(const Tensor& log_probs, const Tensor& labels, int64_t blank) {
  constexpr double never = -1e30;  // -inf would give its neighbours a gradient of NaN
  const Tensor states = pad(flatten(stack({full_like(labels, blank), labels}, 1)), {0, 1}, {blank});
  const auto shifted = [&](const Tensor& x, int64_t by, Scalar filler) {
    return slice(pad(x, {by, 0}, {filler}), 0, 0, states.size(0));
  };
  const Tensor can_skip = states != shifted(states, 2, blank);
  Tensor alpha = pad(zeros({1}, log_probs.dtype()), {0, states.size(0) - 1}, {never});
  for (const Tensor& frame : unbind(clamp(index_select(log_probs, 1, states), {.min = never}))) {
    const Tensor skipping = where(can_skip, shifted(alpha, 2, never), never);
    alpha = logsumexp(stack({alpha, shifted(alpha, 1, never), skipping}), 0) + frame;
  }
  const Tensor loss = -logsumexp(slice(alpha, 0, -2));
  return masked_fill(loss, loss > -never / 2, infinity);
}

}  // namespace

Tensor composed::ctc_rows(const Tensor& log_probs, const CtcTargets& targets) {
  check(log_probs, targets);
  const std::vector<Tensor> frames = split(log_probs, targets.frame_counts);
  const std::vector<Tensor> labels = split(tensor(targets.labels), targets.label_counts);
  std::vector<Tensor> losses{flatten(slice(log_probs, 0, 0, 0))};
  for (size_t i = 0; i < frames.size(); ++i)
    losses.push_back(flatten(sequence_loss(frames[i], labels[i], targets.blank)));
  return cat(losses);
}

Tensor ctc_rows(const Tensor& log_probs, const CtcTargets& targets) {
  check(log_probs, targets);
  Primitive op("ctc", {log_probs});
  // Sums over long sequences lose too many digits in Float32.
  const Tensor wide = log_probs.to(DType::Float64).contiguous();
  const Tensor slopes = op.recording() ? zeros_like(wide) : Tensor{};
  kernels::Rows<const double> frames{in(wide), wide.size(1)};
  kernels::Rows<double> gradient{out(slopes), wide.size(1)};
  std::span labels(targets.labels);
  std::vector<double> losses;
  std::vector<int64_t> owners;
  for (int64_t i = 0; i < std::ssize(targets.frame_counts); ++i) {
    const int64_t count = targets.frame_counts[i];
    losses.push_back(kernels::ctc(frames, count, labels.first(targets.label_counts[i]),
                                  targets.blank, gradient));
    owners.insert(owners.end(), count, i);
    frames = frames.from(count);
    gradient = gradient.from(count);
    labels = labels.subspan(targets.label_counts[i]);
  }

  op.save(log_probs);
  op.save(op.recording() ? slopes.to(log_probs.dtype()) : slopes);
  op.save(tensor(owners));
  return op.record(tensor(losses).to(log_probs.dtype()), [targets](const Backward& b) -> Gradients {
    if (!is_grad_enabled())
      return {b.saved(1) * unsqueeze(index_select(b.grad(), 0, b.saved(2)), 1)};
    return b.through([&](const std::vector<Tensor>& t) {
      return std::vector{composed::ctc_rows(t[0], targets)};
    });
  });
}

}  // namespace spool
