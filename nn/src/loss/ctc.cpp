#include "spool/nn/ctc.hpp"

#include "batch/inputs.hpp"
#include "fused/ctc.hpp"
#include "spool/autograd.hpp"
#include "spool/nn/pack.hpp"

namespace spool::nn {
namespace {

/// Each frame's row in the input's data, seen as `[rows, classes]`. Packing these and not the
/// frames saves a copy of every class.
PackedSequence frame_rows(const AnyInput& log_probs) {
  const Dims shape = data_of(log_probs).shape();
  const bool flat =
      std::holds_alternative<PackedSequence>(log_probs) || is_single_sequence(log_probs);
  const size_t leading = flat ? 1 : 2;
  require(shape.size() == leading + 1,
          "ctc_loss: expected each frame to be [classes], got frames of shape {}",
          shape.from(std::min(leading, shape.size())));
  const Tensor rows = reshape(arange(shape.first(leading).product()), shape.first(leading));
  if (const auto* packed = std::get_if<PackedSequence>(&log_probs)) return packed->with_data(rows);
  if (const auto* padded = std::get_if<PaddedBatch>(&log_probs))
    return to_packed(padded->with_data(rows));
  return flat ? to_packed(rows) : to_packed(without_padding(rows, false));
}

/// Each sequence's loss, divided by its number of labels if it is for a mean.
Tensor sequence_losses(const AnyInput& log_probs, const AnyInput& targets,
                       const CTCOptions& options) {
  const PackedSequence frames = frame_rows(log_probs);
  const auto* bare = std::get_if<Tensor>(&targets);
  const PackedSequence labels =
      bare != nullptr && bare->dim() == 2 ? pack_sequence(unbind(*bare)) : to_packed(targets);
  require(labels.data().dim() == 1 && labels.data().dtype() == DType::Int64,
          "ctc_loss: each target must be one Int64 label, got {} {}", labels.data().dtype(),
          labels.data().shape().from(1));
  const auto [losses, impossible] =
      ctc_rows(flatten(data_of(log_probs), 0, -2),
               {unpack_rows(frames).to_vector<int64_t>(), frames.lengths(),
                unpack_rows(labels).to_vector<int64_t>(), labels.lengths(), options.blank});
  if (!options.zero_infinity && any(impossible)) {
    const auto row = argmax(impossible).item<int64_t>();
    fail(
        "ctc_loss: the {} frames of row {} cannot spell its {} labels, which need a frame each and "
        "a blank between "
        "repeats; set .zero_infinity to skip such rows",
        frames.lengths()[row], row, labels.lengths()[row]);
  }
  return options.reduction == Reduction::Mean ? losses / maximum(tensor(labels.lengths()), 1)
                                              : losses;
}

}  // namespace

LossParts ctc_loss_parts(const AnyInput& log_probs, const AnyInput& targets,
                         const CTCOptions& options) {
  const Tensor losses = sequence_losses(log_probs, targets, options);
  return {sum(losses), static_cast<double>(losses.numel())};
}

Tensor ctc_loss(const AnyInput& log_probs, const AnyInput& targets, const CTCOptions& options) {
  if (options.reduction == Reduction::None) {
    const Tensor losses = sequence_losses(log_probs, targets, options);
    return is_single_sequence(log_probs) ? losses[0] : losses;
  }
  const LossParts parts = ctc_loss_parts(log_probs, targets, options);
  return options.reduction == Reduction::Sum ? parts.sum : parts.mean();
}

std::vector<std::vector<int64_t>> ctc_greedy_decode(const AnyInput& log_probs,
                                                    const CTCDecodeOptions& options) {
  const PackedSequence frames = to_packed(log_probs);
  require(frames.data().dim() == 2,
          "ctc_greedy_decode: expected each frame to be [classes], got frames of shape {}",
          frames.data().shape().from(1));
  require(!any(isnan(frames.data())), "ctc_greedy_decode: a frame holds NaN");
  std::vector<std::vector<int64_t>> decoded;
  for (const Tensor& best : unpack_sequence(frames.with_data(argmax(frames.data(), 1)))) {
    std::vector<int64_t>& labels = decoded.emplace_back(best.to_vector<int64_t>());
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    std::erase(labels, options.blank);
  }
  return decoded;
}

}  // namespace spool::nn
