#include "kernels/sequence/ctc.hpp"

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

/// The targets as the kernels take them, and how many slopes they have in all.
std::pair<std::vector<kernels::CtcSequence>, int64_t> sequences_of(const CtcTargets& t) {
  std::vector<kernels::CtcSequence> sequences;
  std::span frames(t.frames), labels(t.labels);
  int64_t slopes = 0;
  for (size_t i = 0; i < t.frame_counts.size(); ++i) {
    sequences.push_back({frames.first(t.frame_counts[i]), labels.first(t.label_counts[i]), slopes});
    frames = frames.subspan(t.frame_counts[i]);
    labels = labels.subspan(t.label_counts[i]);
    slopes += t.frame_counts[i] * (1 + t.label_counts[i]);
  }
  return {std::move(sequences), slopes};
}

Gradients differentiate(const CtcTargets& targets, const Backward& b) {
  if (is_grad_enabled()) {
    return b.through([&](const std::vector<Tensor>& t) {
      const auto [losses, impossible] = composed::ctc_rows(t[0], targets);
      return std::vector{losses, impossible};
    });
  }
  Tensor gradient = zeros(b.shape(0), b.grad().dtype());
  kernels::ctc_backward(gradient.dtype(),
                        {sequences_of(targets).first, gradient.size(1), targets.blank},
                        in(b.saved(1)), in(b.grad().contiguous()), out(gradient));
  return {std::move(gradient)};
}

/// Calls do not join: the kernel takes one sequence at a time anyway.
struct Ctc {
  static constexpr auto name = "ctc";
  std::shared_ptr<const CtcTargets> targets;

  std::vector<Layout> shape(Inputs x) const {
    const Dims each{std::ssize(targets->frame_counts)};
    return {{each, x[0].dtype()}, {each, DType::Bool}};
  }
  std::vector<Tensor> compute(Forward& f) const {
    const DType dtype = f[0].dtype();
    const auto [sequences, slope_count] = sequences_of(*targets);
    const Tensor slopes = f.recording() ? empty({slope_count}, dtype) : Tensor{};
    const Tensor losses = f.empty();
    kernels::ctc(dtype, {sequences, f[0].size(1), targets->blank}, in(raw::contiguous(f[0])),
                 out(losses), out(slopes));
    f.save(f[0]);
    f.save(slopes);
    const Tensor impossible = isinf(losses);
    return {masked_fill(losses, impossible, 0), impossible};
  }
  Gradients derivative(const Backward& b) const { return differentiate(*targets, b); }
  void settings(autograd::Settings& list) const { list.add("blank", targets->blank); }
};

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
  const std::vector<Tensor> results =
      apply_all(Ctc{std::make_shared<CtcTargets>(targets)}, {log_probs});
  return {results[0], results[1]};
}

}  // namespace spool
